#include "objwire/client/calls/route.h"

#include "objwire/client/calls/promise_route.h"
#include "objwire/client/calls/send.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/class_data.h"

namespace objwire::calls {
namespace {

constexpr std::uint8_t kMostRetries = 3;

class BrokenRoute final : public Route {
 public:
  BrokenRoute(NodeContext& node, Error error)
      : node_(node.shared_from_this()), error_(std::make_unique<Error>(std::move(error))) {}

  bool Start(CallPtr call, WhenFull /*when_full*/) override {
    call->Reject(*error_);
    return true;
  }
  NodeContext& node() const override { return *node_; }
  std::string Name() const override { return "a lost object"; }

 private:
  const std::shared_ptr<NodeContext> node_;
  const std::unique_ptr<const Error> error_;
};

// Indirect proxies can be made to point at each other, so this gives up after some steps.
template <class Step>
Ref Follow(Ref ref, Step step) {
  for (std::uint32_t steps = 0; steps < proto::kMaxDepth; ++steps) {
    const Route* route = RouteOf(ref);
    Ref next = route != nullptr ? step(*route) : nullptr;
    if (!next) break;
    Drop(std::exchange(ref, std::move(next)));
  }
  return ref;
}

}  // namespace

Route::~Route() = default;

Class Route::ProxyClass() {
  static constinit Selector value_for_key;
  static const Class cls = [] {
    value_for_key = "valueForKey:";
    const Class root = DefineRoot("ProxyRoot");
    return Define<Route>("Proxy", root)
        .LocalMethod("forwardInvocation:",
                     [](Route& route, Invocation& invocation) {
                       // Unlike a method of the proxy, this keeps the type that is asked for.
                       if (invocation.selector() == value_for_key) [[unlikely]]
                         invocation.SetSelector("objwire.get:");
                       Send(route, invocation);
                     })
        .LocalMethod("respondsToSelector:",
                     [](Self self, Selector selector) {
                       return self.Send<bool, "objwire.exports:">(selector.name());
                     })
        .LocalMethod("conformsToProtocol:",
                     [](Self self, std::string_view name) {
                       return self.Send<bool, "objwire.conforms:">(name);
                     })
        .LocalMethod("setValue:forKey:",
                     [](Self self, const Value& value, std::string_view key) {
                       self.Send<void, "objwire.set:to:">(key, value);
                     })
        .LocalMethod("objwire.print",
                     [](const Route& route) {
                       return "<proxy for " + route.Name() + (route.gone() ? ", gone>" : ">");
                     })
        .Register();
  }();
  return cls;
}

void Route::Supervise(Call& call) {
  Retries& retries = call.retries();
  if (retries.supervisor == this) return;
  retries.supervisor = this;
  if (call.sent_to().object() != self_) Drop(std::exchange(retries.supervisor_proxy, self()));
}

bool Route::PrepareRetry(Call& call, const Error& error) {
  Retries& retries = call.retries();
  const bool lost = error.code() == Code::kPeerLost && error.may_have_run();
  const bool refused = error.code() == Code::kGone && !error.may_have_run();
  if ((!lost && !refused) || retries.count == kMostRetries) return false;
  if (call.promise() && !call.promise().If<PromiseRoute>()->Unbind()) return false;
  ++retries.count;
  retries.may_have_run = retries.may_have_run || lost;
  if (retries.first_error == nullptr || lost) retries.first_error = std::make_unique<Error>(error);
  if (call.oneway()) call.node().oneway_calls().NoteRetry();
  return true;
}

void Route::MarkGone() {
  if (gone_.exchange(true)) return;
  io::Lock lock(notices_lock_);
  const std::unique_ptr<Notices> notices = std::move(notices_);
  lock.Unlock();
  if (const ConnectionId holder = handed_to_; holder != kNoHolder)
    node().connections().Revoke(self(),
                                holder != kSeveralHolders ? std::optional(holder) : std::nullopt);
  if (notices == nullptr) return;
  for (const auto& notice : *notices) notice();
}

bool Route::MarkHandedOn(ConnectionId holder) {
  if (ConnectionId known = kNoHolder;
      !handed_to_.compare_exchange_strong(known, holder) && known != holder) {
    handed_to_ = kSeveralHolders;
  }
  return gone_;
}

Handle Route::WhenGone(std::function<void()> notice) {
  Notices added;
  added.push_back(std::move(notice));
  const auto place = added.begin();
  io::Lock lock(notices_lock_);
  if (gone_) {
    lock.Unlock();
    (*place)();
    return {};
  }
  if (notices_ == nullptr) notices_ = std::make_unique<Notices>();
  notices_->splice(notices_->end(), added);
  return Handle([this, proxy = self(), place] {
    if (node().forked()) return;
    Notices removed;  // Destroyed after the lock is released.
    const io::Lock relock(notices_lock_);
    if (notices_ != nullptr) removed.splice(removed.end(), *notices_, place);
  });
}

Route* RouteOf(const Ref& ref) {
  static const internal::ClassData* const kProxy = internal::DataOf(Route::ProxyClass());
  if (!ref) return nullptr;
  const internal::ClassData* cls = IsaOf(ref.object());
  if (cls->super() != kProxy && !Inherits(cls, kProxy)) return nullptr;
  return &internal::InstanceOf<Route>(ref.object());
}

Ref Nearest(Ref ref) {
  return Follow(std::move(ref), [](const Route& route) { return route.Current(); });
}

Ref Underlying(Ref ref) {
  return Follow(std::move(ref), [](const Route& route) {
    Ref current = route.Current();
    return current ? current : route.Guarded();
  });
}

Connection* NextHop(const Ref& ref) {
  Ref end = Underlying(ref);
  const Route* route = RouteOf(end);
  Connection* const connection = route != nullptr ? route->connection() : nullptr;
  Drop(std::move(end));
  return connection;
}

Readers TargetDestination::readers() const {
  Ref end = Underlying(target_);
  const Route* route = RouteOf(end);
  // A name whose object has gone is about to lead elsewhere.
  Readers readers = route != nullptr && route->connection() != nullptr && !route->gone()
                        ? route->connection()->readers()
                        : Readers();
  Drop(std::move(end));
  return readers;
}

bool IsGone(const Ref& ref) {
  const Route* route = RouteOf(ref);
  return route != nullptr && route->gone();
}

Error ObjectGone(std::string_view why) {
  return {Code::kGone, "the object is gone; " + std::string(why)};
}

Error NotRunBecauseOf(const Error& cause) {
  // That was said of the other call.
  constexpr std::string_view kMayHaveRun = "; the method may have run";
  std::string message = cause.message();
  const std::size_t at = message.find(kMayHaveRun);
  if (at == std::string::npos || cause.code() == Code::kRaised) return Error(cause).With(Ran::kNo);
  return {cause.code(), std::move(message.erase(at, kMayHaveRun.size()))};
}

Ref BrokenProxy(NodeContext& node, Error error) {
  Ref proxy = Route::MakeProxy<BrokenRoute>("BrokenProxy", node, std::move(error));
  RouteOf(proxy)->MarkGone();
  return proxy;
}

bool Dispatch(Ref target, CallPtr call, WhenFull when_full) {
  // Indirect proxies can be made to point at each other.
  static constinit thread_local std::uint32_t hops = 0;
  bool started = true;
  if (const Result<void> allowed =
          call->message().is_builtin() ? Membrane::CheckBuiltin(*call, target) : Result<void>();
      !allowed.ok()) [[unlikely]] {
    call->Reject(allowed.error());
  } else if (Route* const route = RouteOf(target); route == nullptr) {
    Execution::Begin(std::move(call), std::move(target));
    return true;
  } else if (hops == proto::kMaxDepth) [[unlikely]] {
    call->Reject(Error(Code::kTooDeep, "the object's proxies lead in a circle"));
  } else {
    ++hops;
    started = route->Start(std::move(call), when_full);
    --hops;
  }
  Drop(std::move(target));
  return started;
}

}  // namespace objwire::calls
