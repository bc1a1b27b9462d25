#include "objwire/runtime/type.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "objwire/runtime/type_of.h"

namespace objwire {
namespace {

// A peer can describe a type whose spelling is exponentially long, so spelling stops here.
constexpr std::size_t kLongestSpelling = 1000;

void Spell(const Type& type, std::string& out);

void SpellList(std::span<const Field> fields, std::string& out) {
  for (const Field& field : fields) {
    if (&field != fields.data()) out += ", ";
    Spell(*field.type, out);
  }
}

void Spell(const Type& type, std::string& out) {
  if (out.size() > kLongestSpelling) return;
  const auto generic = [&](std::string_view name, std::span<const Field> fields) {
    out.append(name).append("<");
    SpellList(fields, out);
    if (type.length != 0) out += ", " + std::to_string(type.length);
    out += '>';
  };
  switch (type.kind) {
    case Kind::kVoid:
      out += "void";
      break;
    case Kind::kBool:
      out += "bool";
      break;
    case Kind::kInt:
      out += "int" + std::to_string(type.bits);
      break;
    case Kind::kUint:
      out += "uint" + std::to_string(type.bits);
      break;
    case Kind::kFloat:
      out += "float";
      break;
    case Kind::kDouble:
      out += "double";
      break;
    case Kind::kString:
      out += "string";
      break;
    case Kind::kBytes:
      out += "bytes";
      break;
    case Kind::kDuration:
      out += "duration";
      break;
    case Kind::kTime:
      out += "time";
      break;
    case Kind::kValue:
      out += "value";
      break;
    case Kind::kSelector:
      out += "selector";
      break;
    case Kind::kOptional:
      generic("optional", type.fields);
      break;
    case Kind::kList:
      generic(type.length != 0 ? "array" : "list", type.fields);
      break;
    case Kind::kMap:
      generic("map", type.item().fields);
      break;
    case Kind::kTuple:
      generic("tuple", type.fields);
      break;
    case Kind::kCallback:
      out += "callback(";
      SpellList(std::span(type.fields).subspan(1), out);
      out += ") -> ";
      Spell(type.item(), out);
      break;
    case Kind::kObject:
      out += type.name.empty() ? "object" : Printable(type.name);
      break;
    case Kind::kEnum:
    case Kind::kStruct:
    case Kind::kMessage:
    case Kind::kOpaque:
      out += Printable(type.name);
      break;
  }
}

void Encode(const Type& type, std::vector<const Type*>& open, std::string& out, int depth = 0) {
  // A type that a peer described may hold itself with no struct between, or double at each level.
  if (depth > 256 || out.size() > (std::size_t{1} << 20))
    throw Error(Code::kTooLarge, "a type's encoding is past the limit of 256 levels or 1 MiB");
  const auto record = [&](std::string_view name, std::span<const Field> fields) {
    out.append("{").append(name);
    if (std::ranges::find(open, &type) == open.end()) {  // A recursive struct stops at its name.
      open.push_back(&type);
      out += '=';
      for (const Field& field : fields) Encode(*field.type, open, out, depth + 1);
      open.pop_back();
    }
    out += '}';
  };
  const int width = std::countr_zero(static_cast<unsigned>(type.bits / 8));
  switch (type.kind) {
    case Kind::kVoid:
      out += 'v';
      break;
    case Kind::kBool:
      out += 'B';
      break;
    case Kind::kInt:
    case Kind::kEnum:
      out += "csiq"[width];
      break;
    case Kind::kUint:
      out += "CSIQ"[width];
      break;
    case Kind::kFloat:
      out += 'f';
      break;
    case Kind::kDouble:
      out += 'd';
      break;
    case Kind::kString:
      out += '*';
      break;
    case Kind::kBytes:
      out += "{list=C}";
      break;
    case Kind::kDuration:
      out += "{duration=q}";
      break;
    case Kind::kTime:
      out += "{time=q}";
      break;
    case Kind::kValue:
      out += "{Value}";
      break;
    case Kind::kSelector:
      out += ':';
      break;
    case Kind::kObject:
      out += type.name == "class" ? '#' : '@';
      break;
    case Kind::kCallback:
      out += "@?";
      break;
    case Kind::kOpaque:
      out += type.name == "long double" ? 'D' : '?';
      break;
    case Kind::kMessage:
      out += '{' + type.name + '}';
      break;
    case Kind::kOptional:
      record("optional", type.fields);
      break;
    case Kind::kMap:
      record("map", type.item().fields);
      break;
    case Kind::kTuple:
      record("?", type.fields);
      break;
    case Kind::kStruct:
      record(type.name, type.fields);
      break;
    case Kind::kList:
      if (type.length == 0) {
        record("list", type.fields);
      } else {
        out += '[' + std::to_string(type.length);
        Encode(type.item(), open, out, depth + 1);
        out += ']';
      }
      break;
  }
}

template <class T>
std::int64_t Load(const void* value) {
  T number;
  std::memcpy(&number, value, sizeof number);
  return static_cast<std::int64_t>(number);
}

template <class T>
void Store(void* value, std::int64_t bits) {
  const auto number = static_cast<T>(bits);
  std::memcpy(value, &number, sizeof number);
}

}  // namespace

std::string ToString(const Type& type) {
  std::string out;
  Spell(type, out);
  return out;
}

std::string ToString(const Signature& signature) {
  std::string out = "(";
  for (const Type* argument : signature.arguments) {
    if (out.size() > 1) out += ", ";
    Spell(*argument, out);
  }
  return out + ") -> " + ToString(*signature.result);
}

std::string Encoding(const Type& type) {
  std::vector<const Type*> open;
  std::string out;
  Encode(type, open, out);
  return out;
}

std::string Encoding(const Signature& signature) {
  std::string out = Encoding(*signature.result) + "@:";
  for (const Type* argument : signature.arguments) out += Encoding(*argument);
  return out;
}

namespace internal {

std::int64_t LoadInteger(const Type& type, const void* value) {
  const bool is_signed = type.kind == Kind::kInt;
  switch (type.bits) {
    case 8:
      return is_signed ? Load<std::int8_t>(value) : Load<std::uint8_t>(value);
    case 16:
      return is_signed ? Load<std::int16_t>(value) : Load<std::uint16_t>(value);
    case 32:
      return is_signed ? Load<std::int32_t>(value) : Load<std::uint32_t>(value);
    default:
      return Load<std::int64_t>(value);
  }
}

void StoreInteger(const Type& type, void* value, std::int64_t bits) {
  switch (type.bits) {
    case 8:
      return Store<std::uint8_t>(value, bits);
    case 16:
      return Store<std::uint16_t>(value, bits);
    case 32:
      return Store<std::uint32_t>(value, bits);
    default:
      return Store<std::int64_t>(value, bits);
  }
}

const Type& BuildType(TypeCell& cell, void (*describe)(Type&)) {
  // A recursive struct meets itself half built, so nothing is shown to other threads until the
  // outermost type is whole.
  struct Builder {
    std::recursive_mutex mutex;
    std::deque<Type> types;
    std::vector<TypeCell*> unpublished;
  };
  static auto& builder = *new Builder;
  const std::lock_guard lock(builder.mutex);
  if (cell.started != nullptr) return *cell.started;
  const bool outermost = builder.unpublished.empty();
  builder.unpublished.push_back(&cell);
  cell.started = &builder.types.emplace_back();
  describe(*cell.started);
  if (outermost) {
    for (TypeCell* built : std::exchange(builder.unpublished, {})) {
      built->whole.store(built->started, std::memory_order_release);
    }
  }
  return *cell.started;
}

std::string Demangle(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : type.name();
}

Values::Values(std::span<const Type* const> types) { Construct(types); }

void Values::Construct(std::span<const Type* const> types) {
  std::size_t room = types.size() * sizeof(void*);
  for (const Type* type : types) room += type->layout.size + type->layout.alignment - 1;
  if (room > sizeof inline_) heap_ = new std::byte[room];
  types_ = types.data();
  addresses_ = reinterpret_cast<void**>(heap_ != nullptr ? heap_ : inline_);
  auto* next = reinterpret_cast<std::byte*>(addresses_ + types.size());
  try {
    for (const Type* type : types) {
      next += -reinterpret_cast<std::uintptr_t>(next) & (type->layout.alignment - 1);
      if (type->layout.construct != nullptr) type->layout.construct(next);
      addresses_[count_++] = next;
      next += type->layout.size;
    }
  } catch (...) {
    Destroy();
    throw;
  }
}

void Values::Destroy() {
  while (count_-- > 0) {
    if (const auto destroy = types_[count_]->layout.destroy) destroy(addresses_[count_]);
  }
  delete[] heap_;
}

}  // namespace internal
}  // namespace objwire
