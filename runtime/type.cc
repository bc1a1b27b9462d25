#include "objwire/runtime/type.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "objwire/runtime/type_of.h"

namespace objwire {
namespace {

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

void MarkConversions(std::span<internal::TypeCell* const> cells) {
  // Types can be recursive, so this repeats until nothing changes.
  for (bool changed = true; std::exchange(changed, false);) {
    for (const internal::TypeCell* cell : cells) {
      Type& type = *cell->started;
      if (type.has_conversion || type.layout.get_ref != nullptr) continue;
      type.has_conversion = type.kind == Kind::kConverted ||
                            std::ranges::any_of(type.fields, &Type::has_conversion, &Field::type);
      changed = changed || type.has_conversion;
    }
  }
}

void LabelAlternatives(std::span<internal::TypeCell* const> cells) {
  for (const internal::TypeCell* cell : cells) {
    if (cell->started->kind != Kind::kVariant) continue;
    std::vector<Field>& fields = cell->started->fields;
    std::vector<std::string> labels;
    labels.reserve(fields.size());
    for (const Field& field : fields) labels.push_back(internal::LabelOf(*field.type));
    // Two that share a label would go by their places, so they get their whole C++ names.
    for (std::size_t i = 0; i < fields.size(); ++i) {
      fields[i].name = std::ranges::count(labels, labels[i]) == 1
                           ? labels[i]
                           : internal::Demangle(*fields[i].type->layout.identity);
    }
  }
}

template <class Body>
void RunConversion(const char* direction, const Type& converted, Body body) {
  if (const Result<void> result = Try(body); !result.ok()) {
    constexpr std::size_t kLongestName = 60;
    const std::string& name = converted.name;
    throw Error(Code::kBadArguments, result.error().message())
        .Within(std::string("converting ") + direction + " " +
                (name.size() > kLongestName ? name.substr(0, name.find('<')) : name));
  }
}

}  // namespace

namespace internal {

void ToWire(const Type& converted, const void* value, void* wire) {
  RunConversion("from", converted, [&] { converted.layout.to_wire(value, wire); });
}

void FromWire(const Type& converted, void* value, void* wire) {
  converted.layout.from_wire == nullptr
      ? ThrowCannotReceive(converted)
      : RunConversion("to", converted, [&] { converted.layout.from_wire(value, wire); });
}

void ThrowCannotReceive(const Type& type) {
  throw Error(Code::kBadArguments,
              "a view, or a type with no default constructor, can be received only as a "
              "parameter; ask for " +
                  ToString(type) + " in a type that owns it");
}

const Signature& KeepSignature(Signature signature) {
  static auto& mutex = *new std::mutex;
  static auto& kept = *new std::deque<Signature>;
  const std::lock_guard lock(mutex);
  return kept.emplace_back(std::move(signature));
}

void NameType(Type& type, std::string_view written) {
  type.name = written.find_first_of("(<") == std::string_view::npos
                  ? std::string(written)
                  : ShortName(*type.layout.identity);
}

void AddField(Type& type, const char* name, const Type& member, std::size_t offset,
              Aliases aliases) {
  type.fields.push_back({name, &member, offset, {aliases.begin(), aliases.end()}});
}

void AddEnumerator(Type& type, const char* name, std::int64_t number, Aliases aliases) {
  type.enumerators.push_back({name, number, {aliases.begin(), aliases.end()}});
}

void FillDefaults(const Signature& signature, std::size_t given, void* const* arguments) {
  for (std::size_t i = given; i < signature.arguments.size(); ++i)
    Unbox(*signature.DefaultOf(i), *signature.arguments[i], arguments[i]);
}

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
    MarkConversions(builder.unpublished);
    LabelAlternatives(builder.unpublished);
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

std::string ShortName(const std::type_info& type) {
  std::string name = Demangle(type);
  const std::string text = Demangle(typeid(std::string));
  for (std::size_t at = 0; (at = name.find(text)) != std::string::npos;)
    name.replace(at, text.size(), "string");
  for (std::size_t at = 0; (at = name.find(" >")) != std::string::npos;) name.erase(at, 1);
  if (const auto scope = name.rfind("::", name.find('<')); scope != std::string::npos)
    name.erase(0, scope + 2);
  return name;
}

void TypedStorage::Construct(std::span<const Type* const> types) {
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

void TypedStorage::Destroy() {
  while (count_-- > 0) {
    const Layout& layout = types_[count_]->layout;
    if (layout.construct != nullptr && layout.destroy != nullptr)
      layout.destroy(addresses_[count_]);
  }
  delete[] heap_;
}

}  // namespace internal
}  // namespace objwire
