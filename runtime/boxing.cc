// Converts between typed C++ values and Values, by their Types.
#include <algorithm>
#include <cmath>
#include <optional>

#include "objwire/runtime/internal/alternatives.h"
#include "objwire/runtime/internal/matching.h"
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/internal/names.h"
#include "objwire/runtime/type_of.h"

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
    if (!type.layout.insert(value, item[0]))
      throw Error(Code::kBadArguments, ToString(boxed_item) + " appears twice in a set");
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

bool UnboxStruct(const Value& boxed, const Type& type, void* value) {
  const auto* map = boxed.If<Value::Map>();
  if (map == nullptr) return false;
  internal::ForEachField(*map, type, [value](const Field& field, const Value& item) {
    UnboxField(item, field, value);
  });
  return true;
}

bool UnboxTuple(const Value& boxed, const Type& type, void* value) {
  Value::List scratch;
  const Value::List* list = internal::MembersOfTuple(boxed, type, scratch);
  if (list == nullptr) return false;
  for (std::size_t i = 0; i < list->size(); ++i) UnboxField((*list)[i], type.fields[i], value);
  return true;
}

bool TryUnbox(const Value& boxed, const Type& type, void* value) {
  const Layout& layout = type.layout;
  if (const auto* array = boxed.If<AnyArray>();
      array != nullptr && type.kind != Kind::kArray && type.kind != Kind::kValue &&
      type.kind != Kind::kOptional && type.kind != Kind::kVoid && type.kind != Kind::kVariant &&
      type.kind != Kind::kConverted) [[unlikely]] {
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
      return layout.set_number(value, internal::UnboxEnum(boxed, type));
    case Kind::kDuration:
    case Kind::kTime:
      return layout.set_time(value, internal::UnboxTime(boxed, type));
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
      return UnboxTuple(boxed, type, value);
    case Kind::kStruct:
      return UnboxStruct(boxed, type, value);
    case Kind::kVariant: {
      const auto [field, content] = internal::ChooseAlternative(boxed, type);
      Unbox(content, *field.type, layout.choose(value, field.offset));
      return true;
    }
    case Kind::kConverted: {
      if (layout.from_wire == nullptr) internal::ThrowCannotReceive(type);
      const internal::TypedStorage wire(type.item());
      Unbox(boxed, type.item(), wire[0]);
      internal::FromWire(type, value, wire[0]);
      return true;
    }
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

// Between lists of the same numbers, such as a span and a vector.
bool CopyNumbers(const Type& from_type, const void* from, const Type& to_type, void* to) {
  if (from_type.kind != Kind::kList || to_type.kind != Kind::kList ||
      from_type.layout.items == nullptr || to_type.layout.set_text == nullptr ||
      *from_type.item().layout.identity != *to_type.item().layout.identity)
    return false;
  const auto [data, size] = from_type.layout.items(from);
  return to_type.layout.set_text(
      to, {static_cast<const char*>(data), size * to_type.item().layout.size});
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
      return internal::BoxEnum(type, type.layout.get_number(value));
    case Kind::kDuration:
    case Kind::kTime:
      return internal::BoxTime(type, internal::LoadTime(type, value));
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
    case Kind::kVariant: {
      const auto [content, index] = type.layout.chosen(value);
      const Field& field = type.fields[index];
      return internal::BoxAlternative(type, field, Box(*field.type, content));
    }
    case Kind::kConverted: {
      const internal::TypedStorage wire(type.item());
      internal::ToWire(type, value, wire[0]);
      return Box(type.item(), wire[0]);
    }
    case Kind::kTuple: {
      Value::List list;
      for (const Field& field : type.fields) {
        list.push_back(Box(*field.type, At(value, field.offset)));
      }
      return internal::BoxTuple(type, std::move(list));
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

AnyDuration LoadTime(const Type& type, const void* value) {
  AnyDuration time;
  if (type.layout.get_time(value, time)) return time;
  throw Error(Code::kBadArguments, "a " + ToString(type) + " does not fit int64 nanoseconds");
}

Value BoxTime(const Type& type, AnyDuration time) {
  return type.kind == Kind::kTime ? Value(AnyTime{time}) : Value(time);
}

AnyDuration UnboxTime(const Value& boxed, const Type& type) {
  const auto* time = boxed.If<AnyTime>();
  const AnyDuration* found = type.kind == Kind::kDuration ? boxed.If<AnyDuration>()
                             : time != nullptr            ? &time->since_epoch
                                                          : nullptr;
  if (found == nullptr || (found->fraction != 0 && !type.is_real)) ThrowMisfit(boxed, type);
  return *found;
}

Value BoxTuple(const Type& type, Value::List members) {
  if (IsComplex(type)) return AnyComplex{members[0].As<double>(), members[1].As<double>()};
  return IsNone(type) ? Value() : Value(std::move(members));
}

const Value::List* MembersOfTuple(const Value& boxed, const Type& type, Value::List& scratch) {
  if (const auto* number = boxed.If<AnyComplex>()) scratch = {number->real, number->imaginary};
  if (IsComplex(type) && ExactDouble(boxed)) scratch = {boxed, 0.0};
  const auto* list =
      !scratch.empty() || (boxed.is_nil() && IsNone(type)) ? &scratch : boxed.If<Value::List>();
  return list != nullptr && list->size() == type.fields.size() ? list : nullptr;
}

void ThrowMisfit(const Value& value, const Type& type, Ran ran) {
  const auto has_unit = [](const Type& one) {
    return one.kind == Kind::kDuration || one.kind == Kind::kTime;
  };
  const bool is_number = value.If<std::int64_t>() != nullptr || value.If<double>() != nullptr;
  const bool is_time = value.If<AnyDuration>() != nullptr || value.If<AnyTime>() != nullptr;
  std::string message = ToString(value) + " does not fit " + ToString(type);
  if ((has_unit(type) && is_number) || (is_time && type.kind <= Kind::kDouble)) {
    message += ", as the unit would be a guess";
  } else if (is_time && has_unit(type) &&
             (type.kind == Kind::kTime) == (value.If<AnyTime>() != nullptr)) {
    message += ": it is no whole number of the receiver's unit, or is past its range";
  } else if (type.kind == Kind::kSelector) {
    message += ": this process knows no selector of that name";
  } else if (type.kind == Kind::kStruct && value.If<Value::List>() != nullptr) {
    message += ", whose fields go by name";
  } else if (type.kind == Kind::kString && type.length != 0) {
    message += ", which holds " + std::to_string(type.length - 1) + " bytes and no NUL";
  } else if (!type.enumerators.empty()) {
    message += (type.is_flags ? ", which combines " : ", which is one of ") +
               ListOfNames(std::span(type.enumerators));
  }
  throw Error(Code::kBadArguments, message, ran);
}

void Convert(const Type& from_type, const void* from, const Type& to_type, void* to) {
  if (to_type.kind == Kind::kVoid) return;
  const bool same =
      from_type.kind == to_type.kind && *from_type.layout.identity == *to_type.layout.identity;
  if (same && to_type.layout.copy != nullptr) {
    to_type.layout.copy(to, from);
  } else if (from_type.kind == Kind::kConverted) {
    const TypedStorage wire(from_type.item());
    ToWire(from_type, from, wire[0]);
    if (to_type.kind == Kind::kString && *to_type.layout.identity == typeid(Text))
      ThrowMisfit(Box(from_type.item(), wire[0]), to_type);
    Convert(from_type.item(), wire[0], to_type, to);
  } else if (from_type.kind == Kind::kString && to_type.kind == Kind::kString) {
    std::string unused;
    const std::string_view text = from_type.layout.get_text(from, unused);
    if (!to_type.layout.set_text(to, text)) ThrowMisfit(text, to_type);
  } else if (from_type.kind == Kind::kValue) {
    Unbox(*static_cast<const Value*>(from), to_type, to);
  } else if (to_type.kind == Kind::kValue) {
    *static_cast<Value*>(to) = Box(from_type, from);
  } else if (to_type.kind == Kind::kString && *to_type.layout.identity == typeid(Text)) {
    ThrowMisfit(Box(from_type, from), to_type);  // A view would outlive the boxed text.
  } else if (!CopyNumbers(from_type, from, to_type, to)) {
    Value boxed = Box(from_type, from);
    Match(from_type, to_type).Rename(boxed);
    Unbox(boxed, to_type, to);
  }
}

}  // namespace internal
}  // namespace objwire
