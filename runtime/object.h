// Making objects, and reaching the C++ object inside one.
#pragma once

#include <memory>
#include <typeinfo>

#include "objwire/runtime/class.h"

namespace objwire {
namespace internal {

// Throws kMisuse if `type` has no registered class.
Class DefinedClass(const InstanceType& type);

// An instance with its ivars value-initialized. `construct` builds the C++ object; by default its
// default constructor does.
Ref Allocate(Class cls, void (*construct)(void* memory, void* context) = nullptr,
             void* context = nullptr);

// `address` is of a C++ object whose exact type is `type`.
Ref WrapInstance(const InstanceType& type, void* address, std::shared_ptr<const void> owner);
// Null unless Wrap made the object.
std::shared_ptr<const void> OwnerOf(Object* object);
const InstanceType* FindInstanceType(const std::type_info& identity);

bool Holds(const Object* object, const InstanceType& type);

// The deleter of a shared_ptr that Ref::Share made.
struct RefHolder {
  Ref ref;
  void operator()(const void* /*instance*/) { ref = nullptr; }
};

}  // namespace internal

// The object for a C++ object that lives elsewhere: the same one for as long as it is referenced,
// and of the class of the dynamic type if that has one. It is sent neither `alloc` nor `init`.
template <class T>
Ref Wrap(const std::shared_ptr<T>& instance) {
  static_assert(
      !std::is_const_v<T>,
      "objwire: methods could change a shared_ptr<const T>'s object; return the T by value");
  if (instance == nullptr) return nullptr;
  if (const auto* holder = std::get_deleter<internal::RefHolder>(instance)) {
    if (holder->ref.template If<T>() == instance.get()) return holder->ref;
  }
  if constexpr (std::is_polymorphic_v<T>) {
    const T& object = *instance;
    const internal::InstanceType* exact = internal::FindInstanceType(typeid(object));
    if (exact != nullptr && Class::Of(*exact).IsSubclassOf(Class::Of<T>())) {
      return internal::WrapInstance(*exact, dynamic_cast<void*>(instance.get()), instance);
    }
  }
  return internal::WrapInstance(*internal::InstanceTypeOf<T>(), instance.get(), instance);
}

// Sends `alloc` and then `init` to the class of T. With arguments, or if T uses
// shared_from_this, T's constructor takes the place of `alloc`.
template <class T, class... Args>
Ref New(Args&&... arguments) {
  const Class cls = internal::DefinedClass(*internal::InstanceTypeOf<T>());
  if constexpr (requires(T& instance) { instance.weak_from_this(); }) {
    return Wrap(std::make_shared<T>(std::forward<Args>(arguments)...)).template Send<Ref, "init">();
  } else if constexpr (sizeof...(Args) == 0) {
    static_assert(std::is_default_constructible_v<T>,
                  "objwire: pass New the arguments of T's constructor");
    return cls.Send<Ref, "alloc">().Send<Ref, "init">();
  } else {
    auto construct = [&](void* memory) { ::new (memory) T(std::forward<Args>(arguments)...); };
    const auto call = [](void* memory, void* context) {
      internal::Cast<decltype(construct)>(context)(memory);
    };
    return internal::Allocate(cls, call, &construct).template Send<Ref, "init">();
  }
}

template <class T>
T* Ref::If() const {
  return Holds(object_, *internal::InstanceTypeOf<T>()) ? &internal::InstanceOf<T>(object_)
                                                        : nullptr;
}

template <class T>
std::shared_ptr<T> Ref::Share() const {
  T* const instance = If<T>();
  if (instance == nullptr) return nullptr;
  if (auto owner = OwnerOf(object_)) return {std::move(owner), instance};
  return {instance, internal::RefHolder{*this}};
}

template <class T>
struct internal::ObjectTraits<std::shared_ptr<T>> {
  static void Describe(Type& type) { type.name = ShortName(typeid(T)); }
  static Ref ToRef(const std::shared_ptr<T>& instance) { return Wrap(instance); }
  static bool FromRef(std::shared_ptr<T>& instance, const Ref& ref) {
    instance = ref.Share<T>();
    return instance != nullptr || !ref;
  }
};

// Associated objects: values that hang on any object under a key, which is compared by address.
// They can still be read in the owner's `dealloc`, and are released after it. Nil removes one.
void SetAssociated(const Ref& owner, const void* key, Ref value,
                   Ownership ownership = Ownership::kRetain);
Ref GetAssociated(const Ref& owner, const void* key);

}  // namespace objwire
