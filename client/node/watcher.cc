#include "objwire/client/node/watcher.h"

#include "objwire/client/calls/named_route.h"
#include "objwire/client/calls/sink.h"
#include "objwire/client/io/backoff.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/names.h"
#include "objwire/client/node/revocable.h"

namespace objwire::nodes {
namespace {

using Callback = Revocable<const Update&>;
using Subscribe = Message<Ref(std::string, Ref, bool)>;

// Holds a subscription, and makes a new one whenever that, or its source, goes.
class Watcher : public std::enable_shared_from_this<Watcher> {
 public:
  Watcher(calls::NodeContext& context, Ref source, Subscribe subscribe, std::string key,
          std::function<void(const Update&)> callback)
      : context_(context.shared_from_this()),
        source_(std::move(source)),
        subscribe_(subscribe),
        key_(std::move(key)),
        callback_(std::make_shared<Callback>(std::move(callback))) {}

  Handle Start() {
    Handle stop([self = shared_from_this()] { self->Stop(); });
    Establish(false);
    return stop;
  }

 private:
  struct Live {
    Ref subscription;
    Handle subscription_gone;
    Handle source_gone;
  };

  void Establish(bool resumed) {
    const std::uint64_t generation = ++*generation_;
    // What an earlier subscription still has on its way would come out of order, after the gap.
    const Ref sink = calls::MakeSink(
        [callback = callback_, current = generation_, generation](const Update& update) {
          if (*current == generation) (*callback)(update);
        });
    // Asynchronous, so that the first update does not run on the caller's stack.
    Live live{source_.SendAsync(subscribe_, key_, sink, resumed).Get()};
    const auto lost = [weak = weak_from_this(), context = context_,
                       once = std::make_shared<std::atomic<bool>>(false)] {
      if (once->exchange(true)) return;
      context->scheduler().Post([weak] {
        if (const auto self = weak.lock()) self->Resume();
      });
    };
    const io::Lock lock(mutex_);
    if (stopped_) return;
    if (calls::Route* route = calls::RouteOf(live.subscription))
      live.subscription_gone = route->WhenGone(lost);
    if (calls::Route* route = calls::RouteOf(calls::Nearest(source_)))
      live.source_gone = route->WhenGone(lost);
    std::swap(live_, live);
  }

  void Resume(io::Backoff backoff = {}, bool refused = false) {
    if (!DropSubscription(false) || context_->closing()) return;
    if (source_.If<calls::NamedRoute>() == nullptr) {
      // Only a name can come back.
      return context_->Execute(
          [callback = callback_, key = key_] { (*callback)({key, std::nullopt, true}); });
    }
    const Result<void> resumed = Try([this] { Establish(true); });
    if (resumed.ok()) return;
    const Code code = resumed.error().code();
    if ((code == Code::kDenied || code == Code::kNoSuchSelector) && !std::exchange(refused, true))
      io::LogWarning("the watch of " + key_ +
                     " cannot resume for now: " + resumed.error().message());
    const Clock::duration delay = backoff.Next();
    context_->scheduler().Post(
        [weak = weak_from_this(), backoff, refused] {
          if (const auto self = weak.lock()) self->Resume(backoff, refused);
        },
        delay);
  }

  // Returns false once the watch has been stopped.
  bool DropSubscription(bool stop) {
    Live old;
    const io::Lock lock(mutex_);
    std::swap(old, live_);
    stopped_ = stopped_ || stop;
    return !stopped_;
  }

  void Stop() {
    if (context_->forked()) return;
    callback_->Revoke();
    DropSubscription(true);
  }

  const std::shared_ptr<calls::NodeContext> context_;
  const Ref source_;
  const Subscribe subscribe_;
  const std::string key_;
  const std::shared_ptr<Callback> callback_;
  const std::shared_ptr<std::atomic<std::uint64_t>> generation_ =
      std::make_shared<std::atomic<std::uint64_t>>(0);

  io::Mutex mutex_;
  Live live_ OBJWIRE_GUARDED_BY(mutex_);
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace

Handle WatchObject(calls::NodeContext& context, const Ref& object, std::string key,
                   std::function<void(const Update&)> callback) {
  if (!object) throw Error(Code::kBadArguments, "nil cannot be watched");
  // An object of this process is watched in the same way, through a proxy.
  Ref source =
      calls::RouteOf(object) != nullptr
          ? object
          : calls::NamedRoute::Make(context, ToString(object), [object] { return object; }, object);
  return std::make_shared<Watcher>(context, std::move(source),
                                   Subscribe("objwire.watch:sink:resumed:"), std::move(key),
                                   std::move(callback))
      ->Start();
}

Handle WatchTopics(calls::NodeContext& context, const Ref& broker, std::string pattern,
                   std::function<void(const Update&)> callback) {
  CheckTopicPattern(pattern);
  return std::make_shared<Watcher>(context, broker, Subscribe("watchTopic:sink:resumed:"),
                                   std::move(pattern), std::move(callback))
      ->Start();
}

}  // namespace objwire::nodes
