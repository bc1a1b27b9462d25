#include "objwire/runtime/observe.h"

#include <algorithm>
#include <list>
#include <map>

#include "objwire/runtime/internal/side.h"
#include "objwire/runtime/interpose.h"
#include "objwire/runtime/send.h"

namespace objwire {

struct internal::Observers {
  using List = std::vector<std::shared_ptr<Observer>>;
  struct OfKey {
    std::list<std::shared_ptr<Observer>> all;
    std::shared_ptr<const List> copy;  // For use outside the mutex; null once `all` has changed.
    std::weak_ptr<Handle> joint_registration;
    std::weak_ptr<Observer> joint;
    Handle setter_hook;
    // Held from reading a property until its observers have the value, so the last one wins.
    std::shared_ptr<std::recursive_mutex> notifying = std::make_shared<std::recursive_mutex>();
    PublishedValue published;
    bool kept = false;  // The program has published it, so this lasts as long as the object.

    const std::shared_ptr<const List>& Current() {
      if (copy == nullptr) copy = std::make_shared<List>(all.begin(), all.end());
      return copy;
    }
  };
  using ByKey = std::map<std::string, OfKey, std::less<>>;

  std::recursive_mutex mutex;
  ByKey by_key;
};

namespace {

using internal::Observer;
using internal::Observers;

constinit std::atomic<std::uint64_t> last_published{0};

class BoxingObserver final : public Observer {
 public:
  explicit BoxingObserver(std::function<void(const Value&)> function)
      : function_(std::move(function)) {}
  void Changed(const Type& type, const void* value) override {
    type.kind == Kind::kValue ? function_(internal::Cast<Value>(value))
                              : function_(Box(type, value));
  }

 private:
  const std::function<void(const Value&)> function_;
};

// They last as long as the object.
const std::shared_ptr<Observers>& ObserversOf(const Ref& object) {
  internal::Side& side = SideOf(object.object());
  const std::lock_guard lock(side.lock);
  std::shared_ptr<Observers>& observers = side.EnsureExtras().observers;
  if (observers == nullptr) observers = std::make_shared<Observers>();
  return observers;
}

// `use(entry)` under the mutex, or an empty result if `key` has no entry.
template <class Use>
auto WithEntry(const Ref& object, std::string_view key, Use use) {
  Observers& observers = *ObserversOf(object);
  const std::lock_guard lock(observers.mutex);
  const auto found = observers.by_key.find(key);
  return found != observers.by_key.end() ? use(found->second) : decltype(use(found->second))();
}

Error NoSuchKey(const Ref& object, std::string_view what, std::string_view key) {
  return {Code::kNoSuchSelector, std::string(object.GetClass().name()) + " has no " +
                                     std::string(what) + " named " + Printable(key)};
}

// Keeping such a value could keep its own object alive.
bool HoldsObjects(const Value& value) {
  const auto* list = value.If<Value::List>();
  const auto* map = value.If<Value::Map>();
  return value.If<Ref>() != nullptr || value.If<AnyStream>() != nullptr ||
         (list != nullptr && std::ranges::any_of(*list, HoldsObjects)) ||
         (map != nullptr && std::ranges::any_of(*map, [](const auto& entry) {
            return HoldsObjects(entry.first) || HoldsObjects(entry.second);
          }));
}

// Types can be recursive, so a deep one is taken to.
bool MayHoldObjects(const Type& type, int depth = 0) {
  return type.layout.get_ref != nullptr || type.kind == Kind::kValue || depth == 6 ||
         std::ranges::any_of(type.fields, [depth](const Field& field) {
           return MayHoldObjects(*field.type, depth + 1);
         });
}

const Signature& GetterSignature(const Type& type) {
  static auto& mutex = *new std::mutex;
  static auto& signatures = *new std::map<const Type*, Signature>;
  const std::lock_guard lock(mutex);
  return signatures.try_emplace(&type, Signature{&type, {}}).first->second;
}

void Notify(const Ref& object, std::string_view property) {
  const auto notifying = WithEntry(object, property, [](auto& entry) { return entry.notifying; });
  if (notifying == nullptr) return;
  const std::lock_guard one_at_a_time(*notifying);
  const Result<internal::PromisePtr> read =
      Try([&] { return internal::ReadProperty(object, property); });
  internal::PublishedValue published{{}, ++last_published};
  if (const internal::Promise* value = read.ok() ? read.value().get() : nullptr;
      value != nullptr &&
      !(value->type().kind == Kind::kValue ? HoldsObjects(internal::Cast<Value>(value->result()))
                                           : MayHoldObjects(value->type())))
    published.value = read.value();
  const auto list = WithEntry(object, property, [&published](auto& entry) {
    std::swap(entry.published, published);
    return entry.Current();
  });
  if (list == nullptr) return;
  for (const auto& observer : *list) {
    read.ok() ? observer->Changed(read.value()->type(), read.value()->result())
              : observer->Missed(read.error());
  }
}

// Needs the mutex.
Observers::ByKey::iterator EntryFor(Observers& observers, const Ref& object, std::string_view key) {
  if (const auto found = observers.by_key.find(key); found != observers.by_key.end()) return found;
  const std::optional<Property> property = object.GetClass().FindProperty(key);
  if (!property && !object.GetClass().FindEvent(key))
    throw NoSuchKey(object, "property or event", key);
  const auto entry = observers.by_key.try_emplace(std::string(key)).first;
  if (property && property->setter()) {
    entry->second.setter_hook = Interpose(
        object, property->setter(), When::kAfter,
        [name = property->name](Invocation& invocation) { Notify(invocation.target(), name); });
  }
  return entry;
}

Handle Add(const Ref& object, std::string_view key, const std::shared_ptr<Observer>& added) {
  const std::shared_ptr<Observers> observers = ObserversOf(object);
  const std::lock_guard lock(observers->mutex);
  const auto entry = EntryFor(*observers, object, key);
  // Each observer in the old copy is in `all` too, so none is destroyed here.
  entry->second.copy.reset();
  const auto place = entry->second.all.insert(entry->second.all.end(), added);

  return Handle([observers, entry, place, added] {
    Observers::ByKey::node_type unused;  // Destroyed after the lock is released.
    const std::lock_guard relock(observers->mutex);
    entry->second.copy.reset();
    entry->second.all.erase(place);
    if (entry->second.all.empty() && !entry->second.kept) unused = observers->by_key.extract(entry);
  });
}

}  // namespace

Handle Observe(const Ref& object, std::string_view key,
               std::function<void(const Value&)> observer) {
  return object ? Add(object, key, std::make_shared<BoxingObserver>(std::move(observer)))
                : Handle();
}

void Emit(const Ref& object, std::string_view event, const Value& value) {
  internal::EmitTyped(object, event, TypeOf<Value>(), &value);
}

void NotifyChanged(const Ref& object, std::string_view property) {
  if (!object) return;
  if (!WithEntry(object, property, [](auto& entry) { return entry.kept; })) {
    if (!object.GetClass().FindProperty(property)) throw NoSuchKey(object, "property", property);
    Observers& observers = *ObserversOf(object);
    const std::lock_guard lock(observers.mutex);
    EntryFor(observers, object, property)->second.kept = true;
  }
  Notify(object, property);
}

namespace internal {

void EmitTyped(const Ref& object, std::string_view event, const Type& type, const void* value) {
  if (!object) return;
  if (const auto list = WithEntry(object, event, [](auto& entry) { return entry.Current(); })) {
    for (const auto& observer : *list) observer->Changed(type, value);
  } else if (!object.GetClass().FindEvent(event)) {
    throw NoSuchKey(object, "event", event);
  }
}

Handle ObserveJointly(const Ref& object, std::string_view key,
                      const std::function<std::shared_ptr<Observer>()>& make,
                      std::shared_ptr<Observer>& observer) {
  Observers& observers = *ObserversOf(object);
  const std::lock_guard lock(observers.mutex);
  Observers::OfKey& entry = EntryFor(observers, object, key)->second;
  std::shared_ptr<Handle> registration = entry.joint_registration.lock();
  entry.joint = observer = registration != nullptr ? entry.joint.lock() : make();
  if (registration == nullptr)
    entry.joint_registration = registration = std::make_shared<Handle>(Add(object, key, observer));
  return Handle([registration] {});
}

std::shared_ptr<Observer> FindJointObserver(const Ref& object, std::string_view key) {
  return WithEntry(object, key, [](auto& entry) { return entry.joint.lock(); });
}

PromisePtr ReadProperty(const Ref& object, std::string_view property) {
  const std::optional<Property> found = object.GetClass().FindProperty(property);
  if (!found) throw NoSuchKey(object, "property", property);
  PromisePtr read = SendAsync(
      object.object(), InternKey(found->getter(), GetterSignature(*found->type), nullptr), {});
  read->Await();
  return read;
}

PublishedValue FindPublished(const Ref& object, std::string_view property) {
  return WithEntry(object, property, [](auto& entry) { return entry.published; });
}

std::uint64_t LastPublishedSerial() { return last_published; }

void EventSource::Bind(const Ref& object) {
  const std::lock_guard lock(mutex_);
  object_ = object;
}

void EventSource::Emit(const Type& type, const void* value) {
  std::unique_lock lock(mutex_);
  const Ref object = object_.Lock();
  lock.unlock();
  EmitTyped(object, event_, type, value);
}

}  // namespace internal
}  // namespace objwire
