#include "objwire/client/calls/call_queue.h"

#include <memory>

#include "objwire/client/io/scheduler.h"

namespace objwire::calls {

// The ticket of a thread that waits for the turn.
class CallQueue::Joiner final : public Ticket {
 public:
  io::Task* Granted(const io::Scheduler* /*scheduler*/) override {
    io::Thread& waiting = thread;  // This may be gone once `granted` is set.
    granted = true;
    waiting.Wake();
    return nullptr;
  }

  io::Thread& thread = io::Thread::Current();
  std::atomic<bool> granted{false};
};

CallQueue& CallQueue::Of(const Ref& object) {
  std::atomic<internal::Attachment*>& slot = SideOf(object.object()).attachment;
  internal::Attachment* queue = slot.load(std::memory_order_acquire);
  if (queue == nullptr) [[unlikely]] {
    auto made = std::make_unique<CallQueue>();
    if (slot.compare_exchange_strong(queue, made.get())) queue = made.release();
  }
  return *static_cast<CallQueue*>(queue);
}

bool CallQueue::IsMyTurn(const Ref& object) {
  const auto* queue = static_cast<const CallQueue*>(
      SideOf(object.object()).attachment.load(std::memory_order_acquire));
  return queue != nullptr && queue->holder() == &CallingThread::Current();
}

void CallQueue::Share(const Ref& object) {
  internal::Attachment* existing = nullptr;
  if (SideOf(object.object()).attachment.compare_exchange_strong(existing, this)) return Retain();
  if (existing != this)
    throw Error(Code::kMisuse, "an object can join a queue only before its own is first used");
}

void CallQueue::Release() {
  if (count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

bool CallQueue::Enter(Ticket& ticket, bool wants_reason) {
  const io::Lock lock(lock_);
  if (!std::exchange(taken_, true)) {
    unclaimed_ = &ticket;
    return true;
  }
  if (wants_reason) reason_wanted_ = true;
  Append(ticket);
  return false;
}

bool CallQueue::Claim(Ticket& ticket, IfPassed if_passed) {
  io::Lock lock(lock_);
  if (unclaimed_ == &ticket) [[likely]] {
    unclaimed_ = nullptr;
    return true;
  }
  passed_ = nullptr;
  if (if_passed == IfPassed::kQueue || holder() == &CallingThread::Current()) {
    Append(ticket);
    first_ = &ticket;
    return false;
  }
  // By keeping its thread, it cannot be passed again.
  Joiner joiner;
  Append(joiner);
  first_ = &joiner;
  lock.Unlock();
  Await(joiner);
  return true;
}

void CallQueue::GiveReason(std::string_view selector, std::string_view caller) {
  const io::Lock lock(lock_);
  reason_wanted_ = false;
  std::size_t others = 0;
  for (Ticket* ticket = first_; ticket != nullptr && (others == 0 || ticket != first_);
       ticket = ticket->behind_)
    ticket->WaitedBehind(selector, caller, others++);
}

void CallQueue::Append(Ticket& ticket) {
  ticket.queued_ = true;
  if (first_ == nullptr) first_ = ticket.ahead_ = &ticket;
  ticket.ahead_ = std::exchange(first_->ahead_, &ticket);
  ticket.ahead_->behind_ = &ticket;
  ticket.behind_ = first_;
}

void CallQueue::Unlink(Ticket& ticket) {
  ticket.ahead_->behind_ = ticket.behind_;
  ticket.behind_->ahead_ = ticket.ahead_;
  if (first_ == &ticket) first_ = ticket.behind_ != &ticket ? ticket.behind_ : nullptr;
  ticket.queued_ = false;
}

io::Task* CallQueue::Leave(const io::Scheduler* scheduler) {
  if (reason_wanted()) [[unlikely]]
    GiveReason(running() ? running().name() : "the owner's own work", "");
  holder_.store(nullptr, std::memory_order_release);
  io::Lock lock(lock_);
  snapshot_.reset();
  // One that was passed is still on its way to a thread.
  Ticket* const next = passed_ == nullptr ? first_ : nullptr;
  unclaimed_ = next != nullptr ? next : std::exchange(passed_, nullptr);
  taken_ = unclaimed_ != nullptr;
  if (!taken_) return nullptr;
  if (next != nullptr) Unlink(*next);
  Joiner* const passing = LetJoinerPass();
  lock.Unlock();
  if (passing != nullptr) passing->Granted(nullptr);
  return next != nullptr ? next->Granted(scheduler) : nullptr;
}

bool CallQueue::Pass(const io::Thread& thread) {
  if (unclaimed_ == nullptr || !unclaimed_->MayNeed(thread)) return false;
  passed_ = std::exchange(unclaimed_, nullptr);
  return true;
}

CallQueue::Joiner* CallQueue::LetJoinerPass() {
  for (Joiner* const joiner : joiners_) {
    if (!joiner->queued_ || !Pass(joiner->thread)) continue;
    Unlink(*joiner);
    return joiner;
  }
  return nullptr;
}

bool CallQueue::Withdraw(Ticket& ticket) {
  const io::Lock lock(lock_);
  if (!ticket.queued_) return false;
  Unlink(ticket);
  return true;
}

void CallQueue::Join() {
  Joiner joiner;
  io::Lock lock(lock_);
  const bool waits = std::exchange(taken_, true) && !Pass(joiner.thread);
  if (waits) {
    joiners_.push_back(&joiner);
    Append(joiner);
  }
  lock.Unlock();
  if (waits) Await(joiner);
  Begin({});
}

void CallQueue::Await(Joiner& joiner) {
  if (io::Scheduler* const scheduler = joiner.thread.worker_of) scheduler->EnsureIoThread();
  while (!joiner.granted) joiner.thread.Sleep({});
  const io::Lock lock(lock_);
  std::erase(joiners_, &joiner);
  unclaimed_ = nullptr;
}

}  // namespace objwire::calls
