// Observing an object's properties and events within one process.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "objwire/runtime/ref.h"
#include "objwire/runtime/value.h"

namespace objwire {

// Calls `observer` with a property's new value after each send of its setter, or with each value
// of an event, on the thread that caused it. Throws kNoSuchSelector if the class declares no such
// key. The handle does not keep the object alive.
Handle Observe(const Ref& object, std::string_view key, std::function<void(const Value&)> observer);

// Raises a declared event.
void Emit(const Ref& object, std::string_view event, const Value& value = {});

// Tells a property's observers of a change that did not go through a send of its setter.
void NotifyChanged(const Ref& object, std::string_view property);

namespace internal {

struct Observer;

// As Observe, for an observer that must make no difference to the object's callers. If the
// property cannot be read after a change, `missed` is called, and the setter does not fail.
Handle ObserveQuietly(const Ref& object, std::string_view key,
                      std::function<void(const Value&)> observer, std::function<void()> missed);

// Leads from a C++ object's callback member to whichever object now stands for it.
class EventSource {
 public:
  explicit EventSource(std::string event) : event_(std::move(event)) {}
  void Bind(const Ref& object);
  void Emit(const Value& value);

 private:
  const std::string event_;
  std::mutex mutex_;
  Weak object_;
};

}  // namespace internal
}  // namespace objwire
