#include "objwire/client/calls/named_route.h"

#include <algorithm>

#include "objwire/client/calls/barrier.h"

namespace objwire::calls {
namespace {

// A call whose connection was lost is owed a prompt answer, so its retry gets only this long to
// find a new target.
constexpr std::chrono::seconds kRetryPatience{1};

bool WasLost(const CallPtr& call) { return call->retries().may_have_run; }

void GiveUp(Call& call, const Error& cause) {
  call.retries().supervisor = nullptr;
  call.Reject(
      cause.code() == Code::kNoSuchName
          ? Error(Code::kGone, "the object is gone, and nobody has published its name again")
          : NotRunBecauseOf(cause));
}

}  // namespace

Ref NamedRoute::Make(NodeContext& node, std::string name, std::function<Ref()> resolve,
                     Ref target) {
  return MakeProxy<NamedRoute>("NamedProxy", node, std::move(name), std::move(resolve),
                               std::move(target));
}

NamedRoute::~NamedRoute() { Drop(std::move(target_)); }

bool NamedRoute::Start(CallPtr call, WhenFull when_full) {
  Supervise(*call);
  io::Lock lock(lock_);
  call->retries().sequence = ++last_sequence_;
  Route* const route = RouteOf(target_);
  if (bound_ && (route == nullptr || !route->gone())) [[likely]] {
    call->retries().target = targets_;
    Ref target = target_;
    lock.Unlock();
    if (route != nullptr && route->connection() != nullptr)
      return route->Start(std::move(call), when_full);
    return Dispatch(std::move(target), std::move(call), when_full);
  }
  if (when_full == WhenFull::kRefuse && held_.full()) return false;
  // The sender of a one-way call does not wait for its failure, so it is given the chance now.
  const bool sender_waits = when_full == WhenFull::kRefuse && call->oneway();
  const bool must_rebind = Hold(call);
  lock.Unlock();
  node_->deadlines().Keep(std::move(call));
  if (must_rebind) sender_waits ? Rebind() : RebindSoon();
  return true;
}

bool NamedRoute::Retry(Call& call, const Error& error) {
  if (node_->abandoned()) return false;
  io::Lock lock(lock_);
  // It had reached an earlier target, and was lost there after later calls had moved on. At the new
  // target it would start after them.
  const bool overtaken =
      call.retries().target != targets_ && call.retries().sequence != last_sequence_;
  lock.Unlock();
  if (overtaken || !PrepareRetry(call, error)) return false;
  CallPtr held(&call);
  lock.Relock();
  refused_ = true;
  const bool must_rebind = Hold(held);
  lock.Unlock();
  node_->deadlines().Keep(std::move(held));
  if (must_rebind) RebindSoon();
  return true;
}

bool NamedRoute::Hold(CallPtr call) {
  bound_ = false;
  held_.Add(std::move(call));
  return !std::exchange(rebinding_, true);
}

Ref NamedRoute::Retarget(Ref target) {
  if (target != target_) ++targets_;
  return std::exchange(target_, std::move(target));
}

// Not on a worker, as every worker may be waiting for this.
void NamedRoute::RebindSoon() {
  node_->scheduler().Spawn([this, proxy = self()] { Rebind(); });
}

void NamedRoute::Rebind() {
  io::Lock lock(lock_);
  const Ref old = target_;
  const bool any_lost = std::ranges::any_of(held_.calls(), WasLost);
  lock.Unlock();

  const Result<Ref> found = Try([&] {
    const Clock::time_point deadline =
        io::Now() + (any_lost ? kRetryPatience : node_->options().call_timeout.duration());
    const CallScope own(nullptr, {.deadline = deadline});
    if (const Route* route = RouteOf(old); route != nullptr && route->Load() != 0)
      static_cast<void>(Future<void>(SendBarrier(old, deadline)).TryGet());
    return resolve_();
  });

  Ref replaced;
  lock.Relock();
  if (found.ok()) replaced = Retarget(found.value());
  refused_ = false;
  if (any_lost && !found.ok() && found.error().code() == Code::kDeadline) {
    // The short deadline was for the sake of the lost calls, so they fail. The others have time
    // left, and get another attempt.
    const std::vector<CallPtr> lost = held_.TakeIf(WasLost);
    refused_ = !held_.empty();
    lock.Unlock();
    for (const CallPtr& call : lost) GiveUp(*call, found.error());
    lock.Relock();
  }
  while (!held_.empty() && !refused_) {
    std::vector<CallPtr> calls = held_.TakeAll();
    const std::uint32_t target = targets_;
    lock.Unlock();
    std::ranges::sort(calls, {}, [](const CallPtr& call) { return call->retries().sequence; });
    for (CallPtr& call : calls) {
      call->retries().target = target;
      found.ok() ? void(Dispatch(found.value(), std::move(call))) : GiveUp(*call, found.error());
    }
    lock.Relock();
  }
  // If the new target has refused a call in turn, the name must be resolved once more.
  const bool again = rebinding_ = refused_;
  bound_ = found.ok() && !again;
  lock.Unlock();
  if (again) RebindSoon();
  node_->window_opened().Notify();
}

Ref NamedRoute::Current() const {
  const io::Lock lock(lock_);
  return target_;
}

void NamedRoute::Offer(Ref target) {
  Ref replaced;
  const io::Lock lock(lock_);
  if (rebinding_) return;
  // While calls to the old target are unanswered, the next call must rebind behind them.
  const Route* old = RouteOf(target_);
  bound_ = target == target_ || old == nullptr || old->Load() == 0;
  if (bound_) replaced = Retarget(target);
}

}  // namespace objwire::calls
