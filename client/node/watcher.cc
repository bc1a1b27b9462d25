#include "objwire/client/node/watcher.h"

#include "objwire/client/calls/named_route.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/feeds/update_sink.h"
#include "objwire/client/io/backoff.h"
#include "objwire/client/io/log.h"
#include "objwire/client/io/revocable.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {
namespace {

using Callback = io::Revocable<void*, bool>;

Error Lost() { return {Code::kGone, "the watch has ended"}; }

// Holds a subscription, and makes a new one whenever that, or its source, goes. Each has a sink of
// its own, and the next is made only once that has given out all that it had.
class Watcher : public std::enable_shared_from_this<Watcher> {
 public:
  // `subscribe` is the selector that makes one.
  Watcher(calls::NodeContext& context, Ref source, Selector subscribe, std::string key,
          internal::UpdateCallback callback, Delivery delivery)
      : context_(context.shared_from_this()),
        source_(std::move(source)),
        subscribe_(feeds::SubscribingKey(subscribe, callback, true)),
        key_(std::move(key)),
        delivery_(delivery),
        revocable_(std::make_shared<Callback>(std::move(callback.call))),
        callback_{callback.batch_type, callback.marks_of,
                  [revocable = revocable_](void* update, bool after_loss) {
                    (*revocable)(update, after_loss);
                  }} {}

  Handle Start() {
    const std::shared_ptr<Attempt> attempt = NewAttempt();
    // On a failure `stop` goes first, so the callback of a refused watch never runs.
    const Handle start([&attempt] { attempt->updates->Start(); });
    Handle stop([self = shared_from_this()] { self->Stop(); });
    // Asynchronous, so that the first update does not run on the caller's stack.
    const Ref subscription =
        Future<Ref>(internal::SendAsync(source_.object(), &subscribe_,
                                        internal::Addresses(key_, attempt->sink, false).data()))
            .Get();
    if (delivery_ != Delivery::kQueue) {
      const Result<void> chosen =
          subscription.TrySend<void, "objwire.deliver:">(std::to_underlying(delivery_));
      if (!chosen.ok() && chosen.error().code() == Code::kNoSuchSelector) {
        throw Error(Code::kBadArguments,
                    "the owner of " + Printable(key_) +
                        " runs an earlier release of objwire, which only queues updates");
      }
      chosen.value();
    }
    Keep(*attempt, subscription);
    return stop;
  }

 private:
  // It keeps its sink from ending until the subscription has been answered.
  struct Attempt {
    std::shared_ptr<feeds::UpdateSink> updates;
    Ref sink;
    std::shared_ptr<std::atomic<int>> steps_left;  // Its answer and its end, in either order.
  };

  // What it is waiting for: the end of a subscription, or else the return of its source.
  struct Waits {
    Ref subscription;
    Handle sink_closer;
    Handle subscription_gone;
    Handle source_gone;
    Handle source_present;
  };

  // A function that has `step` done as the node's own work, if this still exists by then.
  std::function<void()> Posting(void (Watcher::*step)(), Clock::duration delay = {}) {
    return [weak = weak_from_this(), context = context_, step, delay] {
      context->scheduler().Post(
          [weak, step] {
            if (const auto self = weak.lock()) ((*self).*step)();
          },
          delay);
    };
  }

  std::shared_ptr<Attempt> NewAttempt() {
    const auto steps_left = std::make_shared<std::atomic<int>>(2);
    const bool can_resume = source_.If<calls::NamedRoute>() != nullptr;
    const auto ended = [steps_left, can_resume, context = context_,
                        lost = Posting(&Watcher::OnLost)](feeds::UpdateSink& updates, bool whole) {
      // One that resumes starts with a gap anyway, but that may be long in coming.
      if (*steps_left == 1 && (!whole || !can_resume) && !context->closing()) updates.GiveGap();
      if (--*steps_left == 0 && can_resume) lost();
    };
    auto updates = feeds::UpdateSink::Make(*context_, key_, callback_, ended);
    Ref sink = updates->inbox().MakeSink();
    return std::make_shared<Attempt>(std::move(updates), std::move(sink), steps_left);
  }

  void Keep(const Attempt& attempt, const Ref& subscription) {
    const std::weak_ptr<feeds::UpdateSink> weak = attempt.updates;
    const auto end = [weak] {
      if (const auto updates = weak.lock()) updates->inbox().End(Lost());
    };
    // What the publisher has sent or queued before it withdrew the object is still owed.
    const auto finish = [context = context_, held = Weak(subscription), end] {
      context->scheduler().Post([context, held, end] {
        const Ref alive = held.Lock();
        if (!alive) return;
        const auto answered = [end](const Result<void>& result) {
          // An owner that is closing refuses this, but finishes its watches by itself.
          const Code code = result.ok() ? Code::kGone : result.error().code();
          if (code != Code::kGone && code != Code::kPeerLost) end();
        };
        calls::Ask<void, "objwire.finish">(*context, alive, std::chrono::seconds(2), answered);
      });
    };
    Waits waits{subscription, Handle([weak] {
                  if (const auto updates = weak.lock()) updates->inbox().Close(Lost());
                })};
    if (calls::Route* route = calls::RouteOf(subscription))
      waits.subscription_gone = route->WhenGone(end);
    if (calls::Route* route = calls::RouteOf(calls::Nearest(source_)))
      waits.source_gone = route->WhenGone(finish);
    io::Lock lock(mutex_);
    if (!stopped_) std::swap(waits_, waits);
    lock.Unlock();
    if (--*attempt.steps_left == 0 && source_.If<calls::NamedRoute>() != nullptr)
      Posting (&Watcher::OnLost)();
  }

  void OnLost() {
    backoff_.Reset();
    has_warned_ = false;
    Resubscribe();
  }

  void Resubscribe() {
    if (!StopWaiting(false)) return;
    const std::shared_ptr<Attempt> attempt = NewAttempt();
    attempt->updates->Start();
    const auto answered = [weak = weak_from_this(), attempt](const Result<Ref>& subscription) {
      const auto self = weak.lock();
      if (self == nullptr) return;
      if (!subscription.ok()) {
        attempt->updates->inbox().Close(Lost());
        return self->OnRefused(subscription.error());
      }
      self->ChooseDelivery(subscription.value());
      self->Keep(*attempt, subscription.value());
    };
    calls::Afterwards<Ref>(
        calls::SendInternal(*context_, source_, subscribe_,
                            internal::Addresses(key_, attempt->sink, true).data(),
                            io::Now() + context_->options().call_timeout.duration()),
        answered);
  }

  // A new owner that refuses it still sends updates, and marks their gaps.
  void ChooseDelivery(const Ref& subscription) {
    if (delivery_ == Delivery::kQueue) return;
    const auto answered = [key = key_](const Result<void>& chosen) {
      if (!chosen.ok())
        io::LogWarning("the watch of " + key +
                       " now queues its updates: " + chosen.error().message());
    };
    calls::Ask<void, "objwire.deliver:">(*context_, subscription,
                                         context_->options().call_timeout.duration(), answered,
                                         std::to_underlying(delivery_));
  }

  void OnRefused(const Error& error) {
    const Code code = error.code();
    if ((code == Code::kDenied || code == Code::kNoSuchSelector || code == Code::kBadArguments ||
         code == Code::kMisuse) &&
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
    revocable_->Revoke();
    StopWaiting(true);
  }

  const std::shared_ptr<calls::NodeContext> context_;
  const Ref source_;
  const internal::Key& subscribe_;
  const std::string key_;
  const Delivery delivery_;
  const std::shared_ptr<Callback> revocable_;
  const internal::UpdateCallback callback_;  // It calls `revocable_`.

  // For the steps from a loss to the next subscription, of which one runs at a time.
  io::Backoff backoff_;
  bool has_warned_ = false;

  io::Mutex mutex_;
  Waits waits_ OBJWIRE_GUARDED_BY(mutex_);
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace

Handle WatchObject(calls::NodeContext& context, const Ref& object, std::string key,
                   internal::UpdateCallback callback, Delivery delivery) {
  if (!object) throw Error(Code::kBadArguments, "nil cannot be watched");
  // An object of this process is watched in the same way, through a proxy.
  Ref source = calls::RouteOf(object) != nullptr
                   ? object
                   : calls::NamedRoute::ForObject(context, ToString(object), object);
  return std::make_shared<Watcher>(context, std::move(source),
                                   "objwire.watch:sink:resumed:", std::move(key),
                                   std::move(callback), delivery)
      ->Start();
}

Handle WatchTopics(calls::NodeContext& context, const Ref& broker, std::string pattern,
                   internal::UpdateCallback callback, Delivery delivery) {
  CheckTopicPattern(pattern);
  return std::make_shared<Watcher>(context, broker, "watchTopic:sink:resumed:", std::move(pattern),
                                   std::move(callback), delivery)
      ->Start();
}

}  // namespace objwire::nodes
