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

Ref NamedRoute::Make(NodeContext& node, std::string name, std::shared_ptr<NameSource> source,
                     Ref target) {
  return MakeProxy<NamedRoute>("NamedProxy", node, std::move(name), std::move(source),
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
  const bool sender_waits = when_full == WhenFull::kRefuse && call->oneway() &&
                            io::Thread::Current().doing_io_for == nullptr;
  const bool must_rebind = Hold(call);
  const std::uint32_t ended = rebindings_;
  lock.Unlock();
  node_->deadlines().Keep(std::move(call));
  if (!must_rebind) return true;
  Rebind();
  if (sender_waits) {
    node_->window_opened().WaitUntil(
        node_->scheduler(), [&] { return rebindings_ != ended; }, node_->Deadline(),
        CallScope::StopToken());
  }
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
  const bool needs_timer = WasLost(held) && !std::exchange(will_give_up_, true);
  const std::uint32_t number = rebindings_;
  lock.Unlock();
  node_->deadlines().Keep(std::move(held));
  if (must_rebind) Rebind();
  if (!needs_timer) return true;
  node_->scheduler().Post(
      [weak = Weak(self()), number] {
        if (const Ref proxy = weak.Lock()) proxy.If<NamedRoute>()->GiveUpLostCalls(number);
      },
      kRetryPatience);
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

// As a task, so that the other calls which the same event refuses are back first.
void NamedRoute::Rebind() {
  node_->scheduler().Post([this, proxy = self()] {
    const Clock::time_point deadline = io::Now() + node_->options().call_timeout.duration();
    const Ref old = Current();
    const Route* route = RouteOf(old);
    if (route == nullptr || route->Load() == 0) return Resolve(deadline);
    Call::WhenEnded(SendBarrier(old, deadline),
                    [this, proxy, deadline](const Call& /*barrier*/) { Resolve(deadline); });
  });
}

void NamedRoute::Resolve(Clock::time_point deadline) {
  const auto bind = [this, proxy = self()](Result<Ref> found) {
    node_->scheduler().Post([this, proxy, found = std::move(found)] { Bind(found); });
  };
  source_ != nullptr ? source_->Resolve(name_, deadline, bind) : bind(Current());
}

void NamedRoute::GiveUpLostCalls(std::uint32_t number) {
  io::Lock lock(lock_);
  if (rebindings_ != number) return;
  will_give_up_ = false;
  const std::vector<CallPtr> lost = held_.TakeIf(WasLost);
  lock.Unlock();
  for (const CallPtr& call : lost) GiveUp(*call, Error(Code::kDeadline, "no new owner was found"));
}

void NamedRoute::Bind(const Result<Ref>& found) {
  Ref replaced;
  io::Lock lock(lock_);
  if (found.ok()) replaced = Retarget(found.value());
  refused_ = false;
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
  if (!again) {
    will_give_up_ = false;
    ++rebindings_;
  }
  lock.Unlock();
  if (again) Rebind();
  node_->window_opened().Notify();
}

Ref NamedRoute::Current() const {
  const io::Lock lock(lock_);
  return target_;
}

Handle NamedRoute::WhenPresent(std::function<void()> notice) {
  if (source_ != nullptr) return source_->WhenPresent(name_, std::move(notice));
  notice();
  return {};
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
