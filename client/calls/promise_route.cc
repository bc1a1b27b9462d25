#include "objwire/client/calls/promise_route.h"

#include <deque>

#include "objwire/client/calls/guard.h"

namespace objwire::calls {

PromiseRoute::~PromiseRoute() {
  Drop(std::move(target_));
  Drop(std::move(result_));
}

bool PromiseRoute::Start(CallPtr call, Room room) {
  std::unique_lock lock(lock_);
  used_ = true;
  if (target_ && !draining_) {
    Ref target = target_;
    lock.unlock();
    return Dispatch(std::move(target), std::move(call), room);
  }
  if (room == Room::kRequired && held_.full()) return false;
  held_.Add(call);
  lock.unlock();
  context_->KeepDeadline(std::move(call));
  return true;
}

Ref PromiseRoute::Current() const {
  const std::lock_guard lock(lock_);
  return result_;
}

void PromiseRoute::Open(Ref target, std::unique_lock<internal::SpinLock>& lock) {
  target_ = std::move(target);
  draining_ = !held_.empty();
  if (!draining_) return lock.unlock();
  lock.unlock();
  // Sending one promise's calls opens theirs in turn. A long chain must not do that by recursion.
  static constinit thread_local std::deque<Ref>* opened = nullptr;
  if (opened != nullptr) return opened->push_back(self());
  const auto queue = std::make_unique<std::deque<Ref>>(1, self());
  opened = queue.get();
  const Handle done([] { opened = nullptr; });
  for (; !queue->empty(); queue->pop_front()) queue->front().If<PromiseRoute>()->Drain();
}

void PromiseRoute::Drain() {
  std::unique_lock lock(lock_);
  const Ref target = target_;
  while (!held_.empty()) {
    std::vector<CallPtr> calls = held_.TakeAll();
    lock.unlock();
    for (CallPtr& call : calls) Dispatch(target, std::move(call));
    lock.lock();
  }
  draining_ = false;
  lock.unlock();
  context_->NoteRoom();
}

void PromiseRoute::Bind(Ref remote, const Peer& peer) {
  std::unique_lock lock(lock_);
  if (target_) return;
  peer_ = &peer;
  Open(std::move(remote), lock);
}

bool PromiseRoute::Unbind() {
  Ref remote;
  const std::lock_guard lock(lock_);
  if (used_ && target_) return false;
  remote = std::move(target_);
  peer_ = nullptr;
  return true;
}

bool PromiseRoute::Resolve(const Ref& result) {
  if (!result) {
    Break(Error(Code::kGone, "it returned nil"));
    return true;
  }
  const Guard* guard = result.If<Guard>();
  const Route* route = RouteOf(guard != nullptr ? guard->Current() : result);
  Ref unused;
  std::unique_lock lock(lock_);
  result_ = result;
  if (!used_ || !target_) {
    unused = std::move(target_);
    Open(result, lock);
    return true;
  }
  return !draining_ && route != nullptr && route->peer() == peer_;
}

void PromiseRoute::Break(const Error& error) {
  constexpr std::string_view kCause = "it was pipelined on a call that failed";
  Error inherited = error.message().starts_with(kCause) ? error : Error(error).Within(kCause);
  Ref broken = BrokenProxy(*context_, std::move(inherited).With(Ran::kNo));
  Ref unused;
  std::unique_lock lock(lock_);
  if (draining_) return;  // The peer fails the rest in the same way.
  unused = std::move(target_);
  Open(std::move(broken), lock);
}

}  // namespace objwire::calls
