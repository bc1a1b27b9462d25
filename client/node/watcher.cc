#include "objwire/client/node/watcher.h"

#include "objwire/client/calls/named_route.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/calls/sink.h"
#include "objwire/client/io/backoff.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/names.h"
#include "objwire/client/node/revocable.h"

namespace objwire::nodes {
namespace {

using Callback = Revocable<const Update&>;

// Holds a subscription, and makes a new one whenever that, or its source, goes. `kSubscribe` is the
// selector that makes one.
template <SelectorLiteral kSubscribe>
class Watcher : public std::enable_shared_from_this<Watcher<kSubscribe>> {
 public:
  Watcher(calls::NodeContext& context, Ref source, std::string key,
          std::function<void(const Update&)> callback)
      : context_(context.shared_from_this()),
        source_(std::move(source)),
        key_(std::move(key)),
        callback_(std::make_shared<Callback>(std::move(callback))) {}

  Handle Start() {
    Handle stop([self = this->shared_from_this()] { self->Stop(); });
    // Asynchronous, so that the first update does not run on the caller's stack.
    Keep(source_.SendAsync<Ref, kSubscribe>(key_, NewSink(), false).Get());
    return stop;
  }

 private:
  // What it is waiting for: the end of a subscription, or else the return of its source.
  struct Waits {
    Ref subscription;
    Handle subscription_gone;
    Handle source_gone;
    Handle source_present;
  };

  // A function that has `step` done as the node's own work, if this still exists by then.
  std::function<void()> Posting(void (Watcher::*step)(), Clock::duration delay = {}) {
    return [weak = this->weak_from_this(), context = context_, step, delay] {
      context->scheduler().Post(
          [weak, step] {
            if (const auto self = weak.lock()) ((*self).*step)();
          },
          delay);
    };
  }

  Ref NewSink() {
    // What an earlier subscription still has on its way would come out of order, after the gap.
    return calls::MakeSink([callback = callback_, current = generation_,
                            generation = ++*generation_](const Update& update) {
      if (*current == generation) (*callback)(update);
    });
  }

  void Keep(Ref subscription) {
    const auto lost = [post = Posting(&Watcher::OnLost),
                       once = std::make_shared<std::atomic<bool>>(false)] {
      if (!once->exchange(true)) post();
    };
    Waits waits{std::move(subscription)};
    const io::Lock lock(mutex_);
    if (stopped_) return;
    if (calls::Route* route = calls::RouteOf(waits.subscription))
      waits.subscription_gone = route->WhenGone(lost);
    if (calls::Route* route = calls::RouteOf(calls::Nearest(source_)))
      waits.source_gone = route->WhenGone(lost);
    std::swap(waits_, waits);
  }

  void OnLost() {
    if (!StopWaiting(false)) return;
    backoff_.Reset();
    has_warned_ = false;
    if (source_.If<calls::NamedRoute>() != nullptr) return Resubscribe();
    // Only a name can come back.
    context_->Execute(
        [callback = callback_, key = key_] { (*callback)({key, std::nullopt, true}); });
  }

  void Resubscribe() {
    if (!StopWaiting(false)) return;
    const auto answered = [weak = this->weak_from_this()](const Result<Ref>& subscription) {
      const auto self = weak.lock();
      if (self == nullptr) return;
      subscription.ok() ? self->Keep(subscription.value()) : self->OnRefused(subscription.error());
    };
    calls::Ask<Ref, kSubscribe>(*context_, source_, context_->options().call_timeout.duration(),
                                answered, key_, NewSink(), true);
  }

  void OnRefused(const Error& error) {
    const Code code = error.code();
    if ((code == Code::kDenied || code == Code::kNoSuchSelector) &&
        !std::exchange(has_warned_, true))
      io::LogWarning("the watch of " + key_ + " cannot resume for now: " + error.message());
    // The pause is for a source that is present, and refuses all the same.
    Posting(&Watcher::AwaitSource, backoff_.Next())();
  }

  void AwaitSource() {
    Waits waits;
    const io::Lock lock(mutex_);
    if (stopped_ || context_->closing()) return;
    waits.source_present =
        source_.If<calls::NamedRoute>()->WhenPresent(Posting(&Watcher::Resubscribe));
    std::swap(waits_, waits);
  }

  // Returns false once there is no point in going on.
  bool StopWaiting(bool for_good) {
    Waits old;
    const io::Lock lock(mutex_);
    std::swap(old, waits_);
    stopped_ = stopped_ || for_good;
    return !stopped_ && !context_->closing();
  }

  void Stop() {
    if (context_->forked()) return;
    callback_->Revoke();
    StopWaiting(true);
  }

  const std::shared_ptr<calls::NodeContext> context_;
  const Ref source_;
  const std::string key_;
  const std::shared_ptr<Callback> callback_;
  const std::shared_ptr<std::atomic<std::uint64_t>> generation_ =
      std::make_shared<std::atomic<std::uint64_t>>(0);

  // For the steps from a loss to the next subscription, of which one runs at a time.
  io::Backoff backoff_;
  bool has_warned_ = false;

  io::Mutex mutex_;
  Waits waits_ OBJWIRE_GUARDED_BY(mutex_);
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace

Handle WatchObject(calls::NodeContext& context, const Ref& object, std::string key,
                   std::function<void(const Update&)> callback) {
  if (!object) throw Error(Code::kBadArguments, "nil cannot be watched");
  // An object of this process is watched in the same way, through a proxy.
  Ref source = calls::RouteOf(object) != nullptr
                   ? object
                   : calls::NamedRoute::ForObject(context, ToString(object), object);
  return std::make_shared<Watcher<"objwire.watch:sink:resumed:">>(
             context, std::move(source), std::move(key), std::move(callback))
      ->Start();
}

Handle WatchTopics(calls::NodeContext& context, const Ref& broker, std::string pattern,
                   std::function<void(const Update&)> callback) {
  CheckTopicPattern(pattern);
  return std::make_shared<Watcher<"watchTopic:sink:resumed:">>(context, broker, std::move(pattern),
                                                               std::move(callback))
      ->Start();
}

}  // namespace objwire::nodes
