// Converts between typed C++ values and Values, by their Types.
#include <algorithm>
#include <cmath>
#include <optional>

#include <set>
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/type.h"

namespace objwire {
namespace {

using internal::At;
using internal::ThrowMisfit;

Value BoxItems(const Type& type, const void* value) {
  struct Collector {
    const Type& item;
    Value::List list;
  } collector{type.item(), {}};
  if (type.layout.items != nullptr) {
    const auto [data, size] = type.layout.items(value);
    collector.list.reserve(size);
    for (std::size_t i = 0; i < size; ++i) {
      collector.list.push_back(Box(type.item(), At(data, i * type.item().layout.size)));
    }
  } else {
    const auto collect = [](void* context, const void* item) {
      auto& into = *static_cast<Collector*>(context);
      into.list.push_back(Box(into.item, item));
    };
    type.layout.each(value, collect, &collector);
  }
  return std::move(collector.list);
}

Value BoxMap(const Type& type, const void* value) {
  struct Collector {
    const Field& key;
    const Field& item;
    Value::Map map;
  } collector{type.item().fields[0], type.item().fields[1], {}};
  const auto collect = [](void* context, const void* entry) {
    auto& into = *static_cast<Collector*>(context);
    into.map.emplace_back(Box(*into.key.type, At(entry, into.key.offset)),
                          Box(*into.item.type, At(entry, into.item.offset)));
  };
  type.layout.each(value, collect, &collector);
  return std::move(collector.map);
}

// The integer that `boxed` equals exactly, if any.
std::optional<Value> ExactInteger(const Value& boxed) {
  if (boxed.If<std::int64_t>() != nullptr || boxed.If<std::uint64_t>() != nullptr) return boxed;
  const auto* real = boxed.If<double>();
  if (real == nullptr || std::trunc(*real) != *real || *real < -0x1p63 || *real >= 0x1p64) {
    return std::nullopt;
  }
  return *real < 0 ? Value(static_cast<std::int64_t>(*real))
                   : Value(static_cast<std::uint64_t>(*real));
}

std::optional<double> ExactDouble(const Value& boxed) {
  if (const auto* real = boxed.If<double>()) return *real;
  double real = 0;
  if (const auto* number = boxed.If<std::int64_t>()) real = static_cast<double>(*number);
  if (const auto* number = boxed.If<std::uint64_t>()) real = static_cast<double>(*number);
  return ExactInteger(real) == boxed ? std::optional(real) : std::nullopt;
}

bool UnboxInteger(const Value& boxed, const Type& type, void* value) {
  const std::optional<Value> exact = ExactInteger(boxed);
  if (!exact) return false;
  const bool is_uint64 = type.kind == Kind::kUint && type.bits == 64;
  std::int64_t bits = 0;
  if (const auto* large = exact->If<std::uint64_t>()) {
    if (!is_uint64) return false;
    bits = static_cast<std::int64_t>(*large);
  } else {
    bits = *exact->If<std::int64_t>();
    if (is_uint64 ? bits < 0 : !internal::Holds(type, bits)) return false;
  }
  internal::StoreInteger(type, value, bits);
  return true;
}

bool UnboxReal(const Value& boxed, const Type& type, void* value) {
  const std::optional<double> real = ExactDouble(boxed);
  if (!real) return false;
  if (type.kind == Kind::kDouble) {
    *static_cast<double*>(value) = *real;
    return true;
  }
  *static_cast<float*>(value) = static_cast<float>(*real);
  return std::isnan(*real) || *static_cast<float*>(value) == *real;
}

bool UnboxList(const Value& boxed, const Type& type, void* value) {
  const auto* list = boxed.If<Value::List>();
  if (list == nullptr || (type.length != 0 && type.length != list->size())) return false;
  if (type.layout.resize != nullptr) {
    void* data = type.layout.resize(value, list->size());
    for (std::size_t i = 0; i < list->size(); ++i) {
      Unbox((*list)[i], type.item(), At(data, i * type.item().layout.size));
    }
    return true;
  }
  type.layout.clear(value);
  for (const Value& boxed_item : *list) {
    const internal::TypedStorage item(type.item());
    Unbox(boxed_item, type.item(), item[0]);
    if (!type.layout.insert(value, item[0])) return false;
  }
  return true;
}

void UnboxField(const Value& boxed, const Field& field, void* record) {
  try {
    Unbox(boxed, *field.type, At(record, field.offset));
  } catch (Error& error) {
    if (field.name.empty()) throw;
    throw std::move(error).Within(field.name);
  }
}

bool UnboxMap(const Value& boxed, const Type& type, void* value) {
  const auto* map = boxed.If<Value::Map>();
  if (map == nullptr) return false;
  type.layout.clear(value);
  for (const auto& [key, item] : *map) {
    const internal::TypedStorage entry(type.item());
    UnboxField(key, type.item().fields[0], entry[0]);
    UnboxField(item, type.item().fields[1], entry[0]);
    if (!type.layout.insert(value, entry[0])) {
      throw Error(Code::kBadArguments, "the key " + ToString(key) + " appears twice");
    }
  }
  return true;
}

bool UnboxRecord(const Value& boxed, const Type& type, void* value) {
  if (const auto* map = boxed.If<Value::Map>(); map != nullptr && type.kind == Kind::kStruct) {
    for (std::size_t i = 0; i < map->size(); ++i) {
      if (const Field* field = internal::FieldFor(type, (*map)[i].first, i))
        UnboxField((*map)[i].second, *field, value);
    }
    return true;
  }
  const auto* list = boxed.If<Value::List>();
  if (list == nullptr || list->size() != type.fields.size()) return false;
  for (std::size_t i = 0; i < list->size(); ++i) UnboxField((*list)[i], type.fields[i], value);
  return true;
}

bool TryUnbox(const Value& boxed, const Type& type, void* value) {
  const Layout& layout = type.layout;
  if (const auto* array = boxed.If<AnyArray>();
      array != nullptr && type.kind != Kind::kArray && type.kind != Kind::kValue &&
      type.kind != Kind::kOptional && type.kind != Kind::kVoid) [[unlikely]] {
    return internal::CopyElements(*array, type, value) ||
           TryUnbox(internal::ToLists(*array), type, value);
  }
  switch (type.kind) {
    case Kind::kVoid:
      return true;
    case Kind::kBool:
      if (boxed.If<bool>() == nullptr) return false;
      *static_cast<bool*>(value) = *boxed.If<bool>();
      return true;
    case Kind::kInt:
    case Kind::kUint:
      return UnboxInteger(boxed, type, value);
    case Kind::kFloat:
    case Kind::kDouble:
      return UnboxReal(boxed, type, value);
    case Kind::kEnum:
    case Kind::kDuration:
    case Kind::kTime:
      return layout.set_number(value, internal::UnboxNumber(boxed, type));
    case Kind::kString:
    case Kind::kSelector: {
      const auto* text = boxed.If<std::string>();
      return text != nullptr && layout.set_text(value, *text);
    }
    case Kind::kBytes:
    case Kind::kProtobuf: {
      const auto* bytes = boxed.If<Bytes>();
      return bytes != nullptr &&
             layout.set_text(value, {reinterpret_cast<const char*>(bytes->data()), bytes->size()});
    }
    case Kind::kOptional:
      if (void* item = layout.resize(value, boxed.is_nil() ? 0 : 1))
        Unbox(boxed, type.item(), item);
      return true;
    case Kind::kList:
      return UnboxList(boxed, type, value);
    case Kind::kMap:
      return UnboxMap(boxed, type, value);
    case Kind::kTuple:
    case Kind::kStruct:
      return UnboxRecord(boxed, type, value);
    case Kind::kValue:
      *static_cast<Value*>(value) = boxed;
      return true;
    case Kind::kObject:
    case Kind::kCallback:
      if (boxed.is_nil()) return layout.set_ref(value, nullptr);
      return boxed.If<Ref>() != nullptr && layout.set_ref(value, *boxed.If<Ref>());
    case Kind::kArray:
      return internal::UnboxArray(boxed, type, *static_cast<AnyArray*>(value));
    case Kind::kStream:
      if (boxed.is_nil()) return layout.set_ref(value, nullptr);
      return boxed.If<AnyStream>() != nullptr &&
             layout.set_ref(value, boxed.If<AnyStream>()->source);
    case Kind::kOpaque:
      break;
  }
  return false;
}

// What a list holds, or a map under its keys; null for any other type.
const Type* RepeatedIn(const Type& type) {
  return type.kind == Kind::kList  ? &type.item()
         : type.kind == Kind::kMap ? type.item().fields[1].type
                                   : nullptr;
}

// Calls `pair` with each two types that a conversion would match, one level down.
template <class Pair>
void PairMembers(const Type& from, const Type& to, Pair pair) {
  const bool alike = from.kind == to.kind;
  if (!alike && RepeatedIn(from) != nullptr) {
    for (const Field& field : to.fields) pair(RepeatedIn(from), field.type);
    return;
  }
  for (std::size_t i = 0; i < from.fields.size(); ++i) {
    const Field& field = from.fields[i];
    if (!alike && RepeatedIn(to) != nullptr) {
      pair(field.type, RepeatedIn(to));
    } else if (alike && to.kind == Kind::kStruct) {
      const auto named = std::ranges::find(to.fields, field.name, &Field::name);
      if (named != to.fields.end()) pair(field.type, named->type);
    } else if (i < to.fields.size()) {
      pair(field.type, to.fields[i].type);
    }
  }
}

// The alternatives of Value that a type can be unboxed from, as bits.
unsigned FormsOf(const Type& type) {
  enum : std::uint8_t {
    kFlag = 1,
    kNumber = 2,
    kText = 4,
    kData = 8,
    kList = 16,
    kMap = 32,
    kObject = 64
  };
  switch (type.kind) {
    case Kind::kBool:
      return kFlag;
    case Kind::kInt:
    case Kind::kUint:
    case Kind::kFloat:
    case Kind::kDouble:
    case Kind::kDuration:
    case Kind::kTime:
      return kNumber;
    case Kind::kEnum:
      return kNumber | kText;
    case Kind::kString:
    case Kind::kSelector:
      return kText;
    case Kind::kBytes:
    case Kind::kProtobuf:
      return kData;
    case Kind::kArray:
      return kData | kList;
    case Kind::kList:
    case Kind::kTuple:
      return kList;
    case Kind::kMap:
      return kMap;
    case Kind::kStruct:
      return kList | kMap;
    case Kind::kObject:
    case Kind::kCallback:
    case Kind::kStream:
      return kObject;
    case Kind::kVoid:
    case Kind::kOpaque:
      return 0;
    default:
      return ~0U;
  }
}

}  // namespace

Value Box(const Type& type, const void* value) {
  std::string scratch;
  switch (type.kind) {
    case Kind::kVoid:
      return {};
    case Kind::kBool:
      return *static_cast<const bool*>(value);
    case Kind::kInt:
      return internal::LoadInteger(type, value);
    case Kind::kUint:
      return static_cast<std::uint64_t>(internal::LoadInteger(type, value));
    case Kind::kFloat:
      return static_cast<double>(*static_cast<const float*>(value));
    case Kind::kDouble:
      return *static_cast<const double*>(value);
    case Kind::kEnum:
    case Kind::kDuration:
    case Kind::kTime:
      return internal::BoxNumber(type, internal::LoadNumber(type, value));
    case Kind::kString:
    case Kind::kSelector:
      return type.layout.get_text(value, scratch);
    case Kind::kBytes:
    case Kind::kProtobuf: {
      const std::string_view bytes = type.layout.get_text(value, scratch);
      const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
      return Bytes(data, data + bytes.size());
    }
    case Kind::kOptional: {
      const auto [data, size] = type.layout.items(value);
      return size == 0 ? Value() : Box(type.item(), data);
    }
    case Kind::kList:
      return BoxItems(type, value);
    case Kind::kMap:
      return BoxMap(type, value);
    case Kind::kTuple: {
      Value::List list;
      for (const Field& field : type.fields) {
        list.push_back(Box(*field.type, At(value, field.offset)));
      }
      return list;
    }
    case Kind::kStruct: {
      Value::Map map;
      map.reserve(type.fields.size());
      for (const Field& field : type.fields) {
        map.emplace_back(field.name, Box(*field.type, At(value, field.offset)));
      }
      return map;
    }
    case Kind::kValue:
      return *static_cast<const Value*>(value);
    case Kind::kObject:
    case Kind::kCallback:
      return type.layout.get_ref(value);
    case Kind::kArray:
      return *static_cast<const AnyArray*>(value);
    case Kind::kStream:
      return AnyStream{type.layout.get_ref(value)};
    case Kind::kOpaque:
      break;
  }
  throw Error(Code::kBadArguments,
              ToString(type) + " converts to no other type; declare it with OBJWIRE_STRUCT");
}

void Unbox(const Value& boxed, const Type& type, void* value) {
  if (!TryUnbox(boxed, type, value)) ThrowMisfit(boxed, type);
}

namespace internal {

std::int64_t LoadNumber(const Type& type, const void* value) {
  std::int64_t number = 0;
  if (type.layout.get_number(value, number)) return number;
  throw Error(Code::kBadArguments, "a " + ToString(type) + " does not fit int64 nanoseconds");
}

Value BoxNumber(const Type& type, std::int64_t number) {
  const auto named = std::ranges::find(type.enumerators, number, &Enumerator::number);
  return named != type.enumerators.end() ? Value(named->name) : Value(number);
}

std::int64_t UnboxNumber(const Value& boxed, const Type& type) {
  if (const auto* number = boxed.If<std::int64_t>()) return *number;
  if (const auto* name = boxed.If<std::string>()) {
    const auto named = std::ranges::find(type.enumerators, *name, &Enumerator::name);
    if (named != type.enumerators.end()) return named->number;
  }
  ThrowMisfit(boxed, type);
}

const Field* FieldFor(const Type& type, const Value& key, std::size_t position) {
  if (const auto* name = key.If<std::string>()) {
    if (position < type.fields.size() && type.fields[position].name == *name)
      return &type.fields[position];
    const auto field = std::ranges::find(type.fields, *name, &Field::name);
    if (field != type.fields.end()) return &*field;
    if (position >= type.fields.size()) return nullptr;
  }
  throw Error(Code::kBadArguments, ToString(type) + " has no field " + ToString(key));
}

void ThrowMisfit(const Value& value, const Type& type, Ran ran) {
  std::string message = ToString(value) + " does not fit " + ToString(type);
  if (type.kind == Kind::kDuration || type.kind == Kind::kTime)
    message += ", which counts nanoseconds and must come to a whole number of its own unit";
  if (type.kind == Kind::kSelector) message += ": this process knows no selector of that name";
  for (const Enumerator& enumerator : type.enumerators) {
    message += (&enumerator == type.enumerators.data() ? ", which is one of " : ", ") +
               Printable(enumerator.name);
  }
  throw Error(Code::kBadArguments, message, ran);
}

void CheckUnits(const Type& from, const Type& to) {
  const auto has_unit = [](const Type* type) {
    return type->kind == Kind::kDuration || type->kind == Kind::kTime;
  };
  if (from.fields.empty() && to.fields.empty() && !has_unit(&from) && !has_unit(&to)) return;
  std::vector<std::pair<const Type*, const Type*>> unchecked = {{&from, &to}};
  std::set<std::pair<const Type*, const Type*>> seen;  // Types can be recursive.
  const auto add = [&](const Type* a, const Type* b) {
    if (a != b && seen.emplace(a, b).second) unchecked.emplace_back(a, b);
  };
  while (!unchecked.empty()) {
    const auto [a, b] = unchecked.back();
    unchecked.pop_back();
    if (a->kind == Kind::kOptional || b->kind == Kind::kOptional) {
      add(a->kind == Kind::kOptional ? &a->item() : a, b->kind == Kind::kOptional ? &b->item() : b);
    } else if ((has_unit(a) || has_unit(b)) && a->kind != b->kind && a->kind != Kind::kValue &&
               b->kind != Kind::kValue) {
      throw Error(Code::kBadArguments, ToString(*a) + " does not convert to " + ToString(*b) +
                                           ", as the unit would be a guess");
    } else {
      PairMembers(*a, *b, add);
    }
  }
}

bool MayConvert(const Type& from, const Type& to) {
  if (from.dtype && to.dtype) return from.dtype == to.dtype;
  return to.kind == Kind::kValue || (FormsOf(from) & FormsOf(to)) != 0;
}

void Convert(const Type& from_type, const void* from, const Type& to_type, void* to) {
  if (to_type.kind == Kind::kVoid) return;
  const bool same =
      from_type.kind == to_type.kind && *from_type.layout.identity == *to_type.layout.identity;
  if (same && to_type.layout.copy != nullptr) {
    to_type.layout.copy(to, from);
  } else if (from_type.kind == Kind::kString && to_type.kind == Kind::kString) {
    std::string unused;
    to_type.layout.set_text(to, from_type.layout.get_text(from, unused));
  } else if (from_type.kind == Kind::kValue) {
    Unbox(*static_cast<const Value*>(from), to_type, to);
  } else if (to_type.kind == Kind::kString && *to_type.layout.identity != typeid(std::string)) {
    ThrowMisfit(Box(from_type, from), to_type);  // A view would outlive the boxed text.
  } else {
    CheckUnits(from_type, to_type);
    Unbox(Box(from_type, from), to_type, to);
  }
}

}  // namespace internal
}  // namespace objwire
