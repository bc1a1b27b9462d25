// Observing an object's properties and events within one process.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "objwire/runtime/internal/promise.h"
#include "objwire/runtime/ref.h"
#include "objwire/runtime/type_of.h"

namespace objwire {

// Calls `observer` with a property's new value after each send of its setter, or with each value
// of an event, on the thread that caused it. One property's changes come one at a time. Throws
// kNoSuchSelector if the class declares no such key. The handle does not keep the object alive.
Handle Observe(const Ref& object, std::string_view key, std::function<void(const Value&)> observer);

// Publishes a change of a property that did not go through a send of its setter: tells its
// observers, and keeps the value for those who ask while the object is busy.
void NotifyChanged(const Ref& object, std::string_view property);

namespace internal {

void EmitTyped(const Ref& object, std::string_view event, const Type& type, const void* value);

// Called on the thread that caused a change.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void Changed(const Type& type, const void* value) = 0;
  // The property could not be read after a change. By default the setter's sender gets the error.
  virtual void Missed(const Error& error) { throw Error(error); }
};

// The library has one observer of each key for all its watches. This gives that one, which is made
// if need be, and observes for as long as any of the handles for it lives.
Handle ObserveJointly(const Ref& object, std::string_view key,
                      const std::function<std::shared_ptr<Observer>()>& make,
                      std::shared_ptr<Observer>& observer);
// Null if there is none.
std::shared_ptr<Observer> FindJointObserver(const Ref& object, std::string_view key);

// Sends the getter. The result is done, and holds the value in the property's own type.
PromisePtr ReadProperty(const Ref& object, std::string_view property);

// What a property's observers were last told. Empty if that could be out of date, as nothing has
// been following its setter.
struct PublishedValue {
  PromisePtr value;
  std::uint64_t serial = 0;
};
PublishedValue FindPublished(const Ref& object, std::string_view property);
// That of the latest value that any object has published.
std::uint64_t LastPublishedSerial();

// Leads from a C++ object's callback member to whichever object now stands for it.
class EventSource {
 public:
  explicit EventSource(std::string event) : event_(std::move(event)) {}
  void Bind(const Ref& object);
  void Emit(const Type& type, const void* value);

 private:
  const std::string event_;
  std::mutex mutex_;
  Weak object_;
};

}  // namespace internal

// Raises a declared event. It waits only for a lossless watch that has fallen behind.
void Emit(const Ref& object, std::string_view event, const Value& value = {});

template <class T>
  requires(!std::is_array_v<T> && internal::Travels<T>())
void Emit(const Ref& object, std::string_view event, const T& value) {
  internal::EmitTyped(object, event, TypeOf<T>(), std::addressof(value));
}

}  // namespace objwire
