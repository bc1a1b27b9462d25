// What introspection says of a class's methods, ivars, properties and events. Each is a snapshot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "objwire/runtime/imp.h"

namespace objwire {

enum MethodFlags : std::uint8_t {
  kNoFlags = 0,
  kExported = 1,    // Other processes may send it. `Define` implies this; a category does not.
  kIdempotent = 2,  // Running it twice does no harm, so a call that was lost may be retried.
  kThreadSafe = 4,  // A remote call to it does not wait in the object's queue.
};

constexpr MethodFlags operator|(MethodFlags a, MethodFlags b) {
  return static_cast<MethodFlags>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

// How an object takes remote calls. Local sends are never queued.
enum class Concurrency : std::uint8_t {
  kSerial,      // One at a time, in the order sent.
  kYielding,    // The same, but the next call may run while a method waits in a send.
  kConcurrent,  // Any number at once; they still start in the order sent.
};

struct Ivar {
  std::string name;
  const Type* type = nullptr;
  std::size_t offset = 0;  // From the start of the object.

  // Throws kMisuse unless `object` has this ivar and T is its type.
  template <class T>
  T& In(const Ref& object) const {
    return internal::Cast<T>(AddressIn(object, typeid(T)));
  }
  void* AddressIn(const Ref& object, const std::type_info& expected) const;
};

// What the runtime does with an object that it holds: keep it, its `copy`, or a weak reference.
enum class Ownership : std::uint8_t { kRetain, kCopy, kWeak };

struct PropertyOptions {
  Ownership ownership = Ownership::kRetain;
  bool readonly = false;
  bool dynamic = false;    // No ivar and no accessors: a resolver or forwarder supplies them.
  bool nonatomic = false;  // For a value that the runtime holds: its accessors take no lock.
  bool local = false;      // The accessors are not exported.
  std::string getter{};    // By default the property's name.
  std::string setter{};    // By default "setName:".
};

struct Property {
  std::string name{};
  const Type* type = nullptr;
  PropertyOptions options{};
  std::string ivar{};  // Empty unless the runtime holds the value.
  std::string doc{};
  bool allows_lossless = false;
  // For the library. Reads a small data member with no send, and so with no side effect.
  std::function<Value(internal::Object*)> peek{};

  Selector getter() const;
  // Null if it is read-only.
  Selector setter() const;
  // Objective-C's attribute string, such as "Ti,R,N,V_n".
  std::string Attributes() const;
};

struct Event {
  std::string name{};
  const Type* type = nullptr;  // Void, its one argument, or a tuple of several.
  std::string doc{};
  bool allows_lossless = false;
};

}  // namespace objwire
