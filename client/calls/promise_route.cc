#include "objwire/client/calls/promise_route.h"

#include <deque>

#include "objwire/client/calls/barrier.h"
#include "objwire/proto/frame.h"

namespace objwire::calls {

PromiseRoute::~PromiseRoute() {
  Drop(std::move(path_));
  Drop(std::move(result_));
  Drop(std::move(alias_of_));
}

bool PromiseRoute::Start(CallPtr call, WhenFull when_full) {
  io::Lock lock(lock_);
  if (!PathIsOpen() || sending_held_ || !held_.empty()) {
    if (when_full == WhenFull::kRefuse && held_.full()) return false;
    held_.Add(call);
    lock.Unlock();
    node_->deadlines().Keep(std::move(call));
    return true;
  }
  path_used_ = true;
  Ref path = path_;
  const bool may_change = state_ == State::kUnanswered;
  senders_ += may_change ? 1 : 0;
  lock.Unlock();
  const bool started = Dispatch(std::move(path), std::move(call), when_full);
  if (!may_change) return started;
  lock.Relock();
  const bool was_awaited = --senders_ == 0 && state_ == State::kFinishing;
  lock.Unlock();
  if (was_awaited) Advance();
  return started;
}

Ref PromiseRoute::Current() const {
  const io::Lock lock(lock_);
  return state_ == State::kSettled ? result_ : nullptr;
}

Ref PromiseRoute::ForwardingTarget(Selector selector) const {
  const io::Lock lock(lock_);
  // The built-in selectors work only as calls.
  return alias_of_ && !IsBuiltin(selector.name()) ? alias_of_ : nullptr;
}

void PromiseRoute::Bind(Ref remote, const Connection& connection) {
  io::Lock lock(lock_);
  if (state_ != State::kUnanswered || path_) return;
  path_ = std::move(remote);
  connection_ = connection.id();
  const bool holds_calls = !held_.empty();
  lock.Unlock();
  if (holds_calls) Advance();
}

bool PromiseRoute::Unbind() {
  Ref remote;  // Dropped after the lock is released.
  const io::Lock lock(lock_);
  if (path_used_) return false;
  remote = std::move(path_);
  connection_.reset();
  return true;
}

void PromiseRoute::Resolve(Ref result, const Connection* lies_over) {
  if (!result) return Break(Error(Code::kGone, "it returned nil"));
  Ref old_path;
  const bool is_indirect = lies_over == nullptr && RouteOf(result) != nullptr;
  io::Lock lock(lock_);
  result_ = std::move(result);
  if (is_indirect) [[unlikely]] {
    // Only now that the result is set, so that of two promises that close a circle, one sees it.
    lock.Unlock();
    const bool is_circular = LeadsToItself();
    lock.Relock();
    if (is_circular) {
      old_path = std::move(result_);
      lock.Unlock();
      return Break(Error(Code::kMisuse, "it returned the promise of its own result"));
    }
  }
  if (!path_used_ && held_.empty()) [[likely]] {
    old_path = std::exchange(path_, result_);
    state_ = State::kSettled;
    return;
  }
  needs_barrier_ = path_used_ && (lies_over == nullptr || lies_over->id() != connection_);
  state_ = State::kFinishing;
  lock.Unlock();
  Advance();
}

bool PromiseRoute::LeadsToItself() const {
  Ref at = self();
  for (std::uint32_t steps = 0; steps < proto::kMaxDepth && RouteOf(at) != nullptr; ++steps) {
    Ref next = RouteOf(at)->Guarded();
    if (const PromiseRoute* promise = at.If<PromiseRoute>()) {
      const io::Lock lock(promise->lock_);
      next = promise->result_;
    }
    Drop(std::exchange(at, std::move(next)));
    if (at.object() == object()) return true;
  }
  Drop(std::move(at));
  return false;
}

void PromiseRoute::Break(const Error& error) {
  constexpr std::string_view kCause = "it was pipelined on a call that failed";
  Error inherited = error.message().starts_with(kCause) ? error : Error(error).Within(kCause);
  Ref path = BrokenProxy(*node_, NotRunBecauseOf(inherited));
  io::Lock lock(lock_);
  std::swap(path_, path);
  state_ = State::kSettled;
  const bool holds_calls = !held_.empty();
  lock.Unlock();
  if (holds_calls) Advance();
}

void PromiseRoute::Advance() {
  // Sending one promise's calls can settle theirs in turn. A long pipeline must not recurse.
  struct Waiting;
  static constinit thread_local Waiting* of_this_thread = nullptr;
  struct Waiting {
    Waiting() { of_this_thread = this; }
    ~Waiting() { of_this_thread = nullptr; }
    std::deque<Ref> promises;
  };
  if (of_this_thread != nullptr) return of_this_thread->promises.push_back(self());
  Waiting waiting;
  for (waiting.promises.push_back(self()); !waiting.promises.empty();
       waiting.promises.pop_front()) {
    while (waiting.promises.front().If<PromiseRoute>()->TakeStep()) {
    }
  }
}

bool PromiseRoute::TakeStep() {
  io::Lock lock(lock_);
  if (sending_held_) return false;  // Another thread is, and takes the next step afterwards.

  if (PathIsOpen() && !held_.empty()) {
    sending_held_ = path_used_ = true;
    const bool was_full = held_.full();
    std::vector<CallPtr> calls = held_.TakeAll();
    Ref path = path_;
    lock.Unlock();
    for (CallPtr& call : calls) Dispatch(path, std::move(call));
    Drop(std::move(path));
    if (was_full) node_->window_opened().Notify();
    lock.Relock();
    sending_held_ = false;
    return true;
  }

  if (state_ == State::kFinishing && senders_ == 0) {
    const Ref old_path = std::exchange(path_, result_);
    const bool needs_barrier = needs_barrier_;
    state_ = needs_barrier ? State::kAtBarrier : State::kRedirecting;
    lock.Unlock();
    if (needs_barrier) {
      Call::WhenEnded(SendReturningBarrier(old_path),
                      [this, proxy = self()](const Call& /*barrier*/) { OnBarrierEnded(); });
    }
    return true;
  }

  if (state_ == State::kRedirecting) {
    state_ = State::kSettled;
    const auto functions = std::exchange(after_barrier_, {});
    lock.Unlock();
    for (const auto& function : functions) function();
  }
  return false;
}

// If the barrier has failed, so has its connection, and no earlier call can still come back.
void PromiseRoute::OnBarrierEnded() {
  io::Lock lock(lock_);
  Ref result = result_;
  lock.Unlock();
  // The earlier calls have come in over another connection than later ones will.
  result = Underlying(std::move(result));
  if (Route* route = RouteOf(result)) route->KeepOneOrder();
  Drop(std::move(result));
  lock.Relock();
  state_ = State::kRedirecting;
  lock.Unlock();
  Advance();
}

bool PromiseRoute::behind_barrier() const {
  const io::Lock lock(lock_);
  return IsBehindBarrier();
}

void PromiseRoute::AfterBarrier(std::function<void()> function) {
  io::Lock lock(lock_);
  if (IsBehindBarrier()) return after_barrier_.push_back(std::move(function));
  lock.Unlock();
  function();
}

void PromiseRoute::BecomeAlias(Ref result, io::Deadline deadline) {
  const Ref object = Membrane::Unwrap(result);
  io::Lock lock(lock_);
  if (!result_) return;  // It leads to itself, and is broken.
  const bool may_have_queued = path_used_ && RouteOf(object) == nullptr;
  lock.Unlock();
  if (may_have_queued && !AwaitQueuedCalls(*node_, object, deadline)) return;
  lock.Relock();
  alias_of_ = std::move(result);
}

}  // namespace objwire::calls
