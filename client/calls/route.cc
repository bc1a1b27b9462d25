#include "objwire/client/calls/route.h"

#include "objwire/client/calls/guard.h"
#include "objwire/client/calls/promise_route.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/class_data.h"

namespace objwire::calls {
namespace {

constexpr std::uint8_t kMostRetries = 3;

class BrokenRoute final : public Route {
 public:
  BrokenRoute(Context& context, Error error)
      : context_(context.shared_from_this()), error_(std::make_unique<Error>(std::move(error))) {}

  bool Start(CallPtr call, Room /*room*/) override {
    call->Reject(*error_);
    return true;
  }
  Context& context() const override { return *context_; }
  std::string Name() const override { return "a lost object"; }

 private:
  const std::shared_ptr<Context> context_;
  const std::unique_ptr<const Error> error_;
};

}  // namespace

Route::~Route() = default;

void Route::Supervise(Call& call) {
  if (call.supervisor == this) return;
  call.supervisor = this;
  if (call.sent_to.object() != self_) Drop(std::exchange(call.supervisor_owner, self()));
}

bool Route::PrepareRetry(Call& call, const Error& error) {
  const bool lost = error.code() == Code::kPeerLost && error.may_have_run();
  const bool refused = error.code() == Code::kGone && !error.may_have_run();
  if ((!lost && !refused) || call.attempts == kMostRetries) return false;
  if (call.promise && !call.promise.If<PromiseRoute>()->Unbind()) return false;
  ++call.attempts;
  // Only the callee knows whether the method is idempotent, so it is the one to refuse.
  call.only_if_idempotent = call.only_if_idempotent || lost;
  if (call.first_error == nullptr || lost) call.first_error = std::make_unique<Error>(error);
  return true;
}

void Route::MarkGone() {
  if (gone_.exchange(true)) return;
  std::unique_lock lock(notices_lock_);
  const std::unique_ptr<std::vector<Notice>> notices = std::move(notices_);
  lock.unlock();
  if (const void* holder = handed_to_; holder != nullptr)
    context().revoke(self(), holder != this ? static_cast<const Peer*>(holder) : nullptr);
  if (notices == nullptr) return;
  for (const Notice& notice : *notices) (*notice)();
}

bool Route::MarkHandedOn(const Peer& holder) {
  if (const void* known = nullptr;
      !handed_to_.compare_exchange_strong(known, &holder) && known != &holder)
    handed_to_ = this;
  return gone_;
}

Handle Route::WhenGone(std::function<void()> notice) {
  const auto added = std::make_shared<std::function<void()>>(std::move(notice));
  {
    const std::lock_guard lock(notices_lock_);
    if (!gone_) {
      if (notices_ == nullptr) notices_ = std::make_unique<std::vector<Notice>>();
      notices_->push_back(added);
      return Handle([this, proxy = self(), added] {
        if (context().forked()) return;
        const std::lock_guard lock(notices_lock_);
        if (notices_ != nullptr) std::erase(*notices_, added);
      });
    }
  }
  (*added)();
  return {};
}

Route* RouteOf(const Ref& ref) {
  static const internal::ClassData* const kProxy = internal::DataOf(Route::ProxyClass());
  if (!ref) return nullptr;
  const internal::ClassData* cls = IsaOf(ref.object());
  if (cls->super() != kProxy && !Inherits(cls, kProxy)) return nullptr;
  return &internal::InstanceOf<Route>(ref.object());
}

Ref Underlying(Ref ref, Guards guards) {
  for (std::uint32_t hops = 0; hops < proto::kMaxDepth; ++hops) {
    const Route* route = RouteOf(ref);
    Ref next = route != nullptr ? route->Current() : nullptr;
    if (!next || (guards == Guards::kKeep && ref.If<Guard>() != nullptr)) break;
    Drop(std::exchange(ref, std::move(next)));
  }
  return ref;
}

bool Relays(const Ref& ref) {
  Ref end = Underlying(ref);
  const Route* route = RouteOf(end);
  const bool relays = route != nullptr && route->peer() != nullptr;
  Drop(std::move(end));
  return relays;
}

bool IsGone(const Ref& ref) {
  const Route* route = RouteOf(ref);
  return route != nullptr && route->gone();
}

Error ObjectGone(std::string_view why) {
  return {Code::kGone, "the object is gone; " + std::string(why)};
}

bool Dispatch(Ref target, CallPtr call, Room room) {
  Route* const route = RouteOf(target);
  if (route == nullptr) {
    if (call->origin == nullptr) call->context().KeepDeadline(call);
    Service::Begin(std::move(call), std::move(target));
    return true;
  }
  // Stand-ins can be made to point at each other.
  static constinit thread_local std::uint32_t hops = 0;
  if (hops == proto::kMaxDepth) {
    call->Reject(Error(Code::kTooDeep, "the object's proxies lead in a circle"));
    return true;
  }
  ++hops;
  const bool started = route->Start(std::move(call), room);
  --hops;
  Drop(std::move(target));
  return started;
}

void DropHeld(Ref ref) {
  if (io::Thread::Current().leading == nullptr) return;
  // No proxy's destructor runs the program's code, as each Drops what it holds.
  if (RouteOf(ref) == nullptr) io::Scheduler::Discard(std::move(ref));
}

Ref BrokenProxy(Context& context, Error error) {
  Ref proxy = Route::MakeProxy<BrokenRoute>("BrokenProxy", context, std::move(error));
  RouteOf(proxy)->MarkGone();
  return proxy;
}

CallPtr SendInternal(Context& context, const Ref& target, const internal::Key& key,
                     void* const* arguments, Clock::time_point deadline) {
  CallPtr call = Call::FromSend(context, WireMessage::Of(key), false, nullptr);
  call->sent_to = target;
  call->deadline = deadline;
  call->own_continuation = call->past_gone = true;
  const Result<void> encoded =
      Try([&] { proto::Encode(key.signature->arguments, arguments, call->arguments); });
  encoded.ok() ? void(Dispatch(target, call)) : call->Reject(encoded.error());
  return call;
}

CallPtr Ping(Context& context, const Ref& proxy, Clock::time_point deadline) {
  return SendInternal(context, proxy, *KeyOf(internal::SiteFor<void, "objwire.ping">()), nullptr,
                      deadline);
}

}  // namespace objwire::calls
