#include "objwire/client/feeds/watchers.h"

#include <ranges>

#include "objwire/client/calls/builtins.h"
#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/published.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/feeds/stream_source.h"
#include "objwire/client/feeds/trace.h"

namespace objwire::feeds {
namespace {

// For a watch that began while its object was busy. It runs in the object's turn.
struct CatchUp {
  void operator()() const {
    // If the object has told the watch of a change meanwhile, it is up to date.
    if (watch->updates() > (first ? 1U : 0U)) return;
    const Result<Value> value = Try([this] { return object.Get(key); });
    if (first && value.ok() && value.value() == Box(first->type(), first->result())) return;
    watch->Send({key, value.ok() ? std::optional(value.value()) : std::nullopt,
                 !value.ok() || (resumed && !first)});
  }

  Ref object;
  std::string key;
  std::shared_ptr<Watch> watch;
  internal::PromisePtr first;  // What it was given at the start.
  bool resumed;
};

// Runs a function of this process in an object's turn; nobody else may send it.
void RunInTurn(const std::function<void()>& function) {
  if (calls::Call::Current() == nullptr || calls::Call::Current()->origin() != nullptr)
    throw Error(Code::kDenied, "no peer may send objwire.run:");
  function();
}

void SendFirstValue(const Ref& object, const std::string& key, const std::shared_ptr<Watch>& watch,
                    bool resumed) {
  // Whatever has been sent since the watch was added is at least as new as this.
  if (object.GetClass().concurrency() == Concurrency::kConcurrent ||
      calls::CallQueue::IsMyTurn(object)) {
    const internal::PromisePtr value = internal::ReadProperty(object, key);
    if (!watch->SendIfFirst(value->type(), value->result(), resumed) && resumed)
      watch->Send({key, std::nullopt, true});
    return;
  }
  internal::PromisePtr first = calls::LastPublishedValue(object, key);
  if (first && !watch->SendIfFirst(first->type(), first->result(), resumed)) first = {};
  calls::SendTyped<void, "objwire.run:">(
      calls::Call::Current()->node(), object, std::nullopt,
      std::function<void()>(CatchUp{object, key, watch, std::move(first), resumed}));
}

Ref StartWatch(Self self, const std::string& key, const Ref& sink, bool resumed) {
  const std::optional<Property> property = calls::ExportedProperty(self, key);
  const std::optional<Event> event = property ? std::nullopt : self.ref().GetClass().FindEvent(key);
  if (!property && !event) throw calls::NotExported(self, "property or event", key);
  const std::shared_ptr<Watch> watch =
      Watch::To(sink, key, property ? *property->type : *event->type);
  if (event && resumed) watch->Send({key, std::nullopt, true});
  Ref subscription =
      Watch::Subscription(watch, Watchers::Add(self, key, watch), self,
                          property ? property->allows_lossless : event->allows_lossless);
  if (property) SendFirstValue(self, key, watch, resumed);
  return subscription;
}

void DeclareBuiltins() {
  calls::Permissions& all = calls::Permissions::OfBuiltins();
  Builder<void> root = Extend(Class::Root());
  all.Declare(root, "objwire.watch:sink:resumed:", calls::Needs(wire::Rights::WATCH), &StartWatch,
              kIdempotent);
  all.Declare(root, "objwire.run:", {}, &RunInTurn);
  all.Declare(root, "objwire.trace:sink:", calls::Needs(wire::Rights::ADMINISTER), &StartTrace,
              kThreadSafe);
  Watch::DeclareBuiltins();
  StreamSource::DeclareBuiltins();
}

}  // namespace

Handle Watchers::Add(const Ref& object, const std::string& key,
                     const std::shared_ptr<Watch>& watch) {
  std::shared_ptr<Observer> joint;
  const auto observing = std::make_shared<Handle>(
      ObserveJointly(object, key, [&key] { return std::make_shared<Watchers>(key); }, joint));
  const auto watchers = std::static_pointer_cast<Watchers>(joint);
  // Each watch in the old copy is in the map too, or in the handle, so none is destroyed here.
  const io::Lock lock(watchers->lock_);
  watchers->by_serial_[watch->serial()] = watch;
  watchers->copy_.reset();
  return Handle([watchers, watch, observing] {
    const io::Lock relock(watchers->lock_);
    watchers->by_serial_.erase(watch->serial());
    watchers->copy_.reset();
  });
}

Readers Watchers::ReadersOf(const Ref& object, std::string_view key) {
  const auto watchers =
      std::static_pointer_cast<Watchers>(internal::FindJointObserver(object, key));
  if (watchers == nullptr) return {};
  return ReadersAmong(*watchers->Current());
}

std::shared_ptr<const Watchers::List> Watchers::Current() {
  const io::Lock lock(lock_);
  if (copy_ == nullptr)
    copy_ = std::make_shared<List>(std::from_range, std::views::values(by_serial_));
  return copy_;
}

void Watchers::Changed(const Type& type, const void* value) {
  Publication(key_, &type, value).SendTo(*Current());
}

void Watchers::Missed(const Error& /*error*/) {
  Publication(key_, nullptr, nullptr).SendTo(*Current());
}

void InstallBuiltins() {
  calls::InstallBuiltins();
  [[maybe_unused]] static const bool declared = (DeclareBuiltins(), true);
}

}  // namespace objwire::feeds
