#include "objwire/runtime/type.h"

#include <cxxabi.h>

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

}  // namespace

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
    if (const auto destroy = types_[count_]->layout.destroy) destroy(addresses_[count_]);
  }
  delete[] heap_;
}

}  // namespace internal
}  // namespace objwire
