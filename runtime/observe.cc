#include "objwire/runtime/observe.h"

#include <list>
#include <map>

#include "objwire/runtime/internal/side.h"
#include "objwire/runtime/interpose.h"

namespace objwire {

struct internal::Observer {
  std::function<void(const Value&)> changed;
  std::function<void()> missed;  // Empty if a failure to read the value should reach the setter.
};

struct internal::Observers {
  using List = std::vector<std::shared_ptr<const Observer>>;
  struct OfKey {
    std::list<std::shared_ptr<const Observer>> all;
    std::shared_ptr<const List> copy;  // For use outside the mutex; null once `all` has changed.
    Handle setter_hook;
  };

  std::mutex mutex;
  std::map<std::string, OfKey, std::less<>> by_key;
};

namespace {

using internal::Observer;
using internal::Observers;

std::shared_ptr<Observers> ObserversOf(const Ref& object) {
  internal::Side& side = SideOf(object.object());
  const std::lock_guard lock(side.lock);
  std::shared_ptr<Observers>& observers = side.EnsureExtras().observers;
  if (observers == nullptr) observers = std::make_shared<Observers>();
  return observers;
}

// Null if nobody observes `key`.
std::shared_ptr<const Observers::List> ListOf(const Ref& object, std::string_view key) {
  const std::shared_ptr<Observers> observers = ObserversOf(object);
  const std::lock_guard lock(observers->mutex);
  const auto found = observers->by_key.find(key);
  if (found == observers->by_key.end()) return nullptr;
  auto& [all, copy, hook] = found->second;
  if (copy == nullptr) copy = std::make_shared<Observers::List>(all.begin(), all.end());
  return copy;
}

Error NoSuchKey(const Ref& object, std::string_view what, std::string_view key) {
  return {Code::kNoSuchSelector, std::string(object.GetClass().name()) + " has no " +
                                     std::string(what) + " named " + Printable(key)};
}

}  // namespace

Handle Observe(const Ref& object, std::string_view key,
               std::function<void(const Value&)> observer) {
  return internal::ObserveQuietly(object, key, std::move(observer), nullptr);
}

Handle internal::ObserveQuietly(const Ref& object, std::string_view key,
                                std::function<void(const Value&)> observer,
                                std::function<void()> missed) {
  if (!object) return {};
  const std::optional<Property> property = object.GetClass().FindProperty(key);
  if (!property && !object.GetClass().FindEvent(key))
    throw NoSuchKey(object, "property or event", key);
  const std::shared_ptr<Observers> observers = ObserversOf(object);
  const auto added =
      std::make_shared<const Observer>(Observer{std::move(observer), std::move(missed)});
  const std::lock_guard lock(observers->mutex);
  const auto [entry, is_first] = observers->by_key.try_emplace(std::string(key));
  if (is_first && property && property->setter()) {
    entry->second.setter_hook = Interpose(object, property->setter(), When::kAfter,
                                          [name = property->name](Invocation& invocation) {
                                            NotifyChanged(invocation.target(), name);
                                          });
  }
  // Each observer in the old copy is in `all` too, so none is destroyed here.
  entry->second.copy.reset();
  const auto place = entry->second.all.insert(entry->second.all.end(), added);

  return Handle([observers, entry = entry, place, added] {
    decltype(observers->by_key)::node_type unused;  // Destroyed after the lock is released.
    const std::lock_guard lock(observers->mutex);
    entry->second.copy.reset();
    entry->second.all.erase(place);
    if (entry->second.all.empty()) unused = observers->by_key.extract(entry);
  });
}

void Emit(const Ref& object, std::string_view event, const Value& value) {
  if (!object) return;
  if (const auto list = ListOf(object, event)) {
    for (const auto& observer : *list) observer->changed(value);
  } else if (!object.GetClass().FindEvent(event)) {
    throw NoSuchKey(object, "event", event);
  }
}

void NotifyChanged(const Ref& object, std::string_view property) {
  if (!object) return;
  if (!object.GetClass().FindProperty(property)) throw NoSuchKey(object, "property", property);
  if (ListOf(object, property) == nullptr) return;
  const Result<Value> value = Try([&] { return object.Get(property); });
  if (const auto list = ListOf(object, property)) {
    for (const auto& observer : *list)
      !value.ok() && observer->missed ? observer->missed() : observer->changed(value.value());
  }
}

void internal::EventSource::Bind(const Ref& object) {
  const std::lock_guard lock(mutex_);
  object_ = object;
}

void internal::EventSource::Emit(const Value& value) {
  std::unique_lock lock(mutex_);
  const Ref object = object_.Lock();
  lock.unlock();
  objwire::Emit(object, event_, value);
}

}  // namespace objwire
