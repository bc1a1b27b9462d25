#include "objwire/client/calls/named_route.h"

#include <algorithm>

namespace objwire::calls {
namespace {

// A call whose connection was lost is owed a prompt answer, so its retry gets only this long to
// bind.
constexpr std::chrono::seconds kRetryPatience{1};

bool WasLost(const CallPtr& call) { return call->only_if_idempotent; }

void GiveUp(Call& call, const Error& cause) {
  call.supervisor = nullptr;
  call.Reject(
      cause.code() == Code::kNoSuchName
          ? Error(Code::kGone, "the object is gone, and nobody has published its name again")
          : Error(cause).With(Ran::kNo));
}

}  // namespace

NamedRoute::~NamedRoute() { Drop(std::move(target_)); }

bool NamedRoute::Start(CallPtr call, Room room) {
  Supervise(*call);
  std::unique_lock lock(lock_);
  call->sequence = ++last_sequence_;
  Route* const route = RouteOf(target_);
  if (bound_ && (route == nullptr || !route->gone())) [[likely]] {
    Ref target = target_;
    lock.unlock();
    if (route != nullptr && route->peer() != nullptr) return route->Start(std::move(call), room);
    return Dispatch(std::move(target), std::move(call), room);
  }
  if (room == Room::kRequired && held_.full()) return false;
  // The sender of a one-way call would never hear of a later failure.
  const bool now = room == Room::kRequired && call->oneway();
  Hold(std::move(call), lock, now);
  return true;
}

bool NamedRoute::Retry(Call& call, const Error& error) {
  if (!PrepareRetry(call, error)) return false;
  std::unique_lock lock(lock_);
  refused_ = true;
  Hold(CallPtr(&call), lock, false);
  return true;
}

void NamedRoute::Hold(CallPtr call, std::unique_lock<internal::SpinLock>& lock, bool now) {
  bound_ = false;
  held_.Add(call);
  const bool first = !std::exchange(rebinding_, true);
  lock.unlock();
  context_->KeepDeadline(std::move(call));
  if (!first) return;
  now ? Rebind() : RebindSoon();
}

// Not on a worker, as every worker may be waiting for this.
void NamedRoute::RebindSoon() {
  context_->scheduler().Spawn([this, proxy = self()] { Rebind(); });
}

void NamedRoute::Rebind() {
  std::unique_lock lock(lock_);
  const Ref old = target_;
  const bool lost = std::ranges::any_of(held_.calls(), WasLost);
  lock.unlock();

  const Result<Ref> found = Try([&] {
    const CallScope own(
        nullptr,
        Clock::now() + (lost ? kRetryPatience : context_->options().call_timeout.duration()));
    // Once this is back, so is every earlier call that the old target refused.
    if (const Route* route = RouteOf(old); route != nullptr && route->Load() != 0)
      static_cast<void>(Future<void>(Ping(*context_, old, CallScope::Deadline())).TryGet());
    return resolve_();
  });

  lock.lock();
  if (found.ok()) target_ = found.value();
  refused_ = false;
  if (lost && !found.ok() && found.error().code() == Code::kDeadline) {
    // Only the patience of the lost calls is over.
    const std::vector<CallPtr> over = held_.TakeIf(WasLost);
    refused_ = !held_.empty();
    lock.unlock();
    for (const CallPtr& call : over) GiveUp(*call, found.error());
    lock.lock();
  }
  while (!held_.empty() && !refused_) {
    std::vector<CallPtr> calls = held_.TakeAll();
    lock.unlock();
    std::ranges::sort(calls, {}, [](const CallPtr& call) { return call->sequence; });
    for (CallPtr& call : calls)
      found.ok() ? void(Dispatch(found.value(), std::move(call))) : GiveUp(*call, found.error());
    lock.lock();
  }
  // If the new target has refused a call in turn, the name must be resolved once more.
  const bool again = rebinding_ = refused_;
  bound_ = found.ok() && !again;
  lock.unlock();
  if (again) RebindSoon();
  context_->NoteRoom();
}

Ref NamedRoute::Current() const {
  const std::lock_guard lock(lock_);
  return target_;
}

void NamedRoute::Offer(Ref target) {
  const std::lock_guard lock(lock_);
  if (rebinding_) return;
  // While calls to the old target are unanswered, the next call must rebind behind them.
  const Route* old = RouteOf(target_);
  bound_ = target == target_ || old == nullptr || old->Load() == 0;
  if (bound_) std::swap(target_, target);
}

}  // namespace objwire::calls
