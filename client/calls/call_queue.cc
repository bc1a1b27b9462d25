#include "objwire/client/calls/call_queue.h"

#include <memory>

namespace objwire::calls {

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
  if (!std::exchange(taken_, true)) return true;
  ticket.queued_ = true;
  if (wants_reason) reason_wanted_ = true;
  if (first_ == nullptr) first_ = ticket.ahead_ = &ticket;
  ticket.ahead_ = std::exchange(first_->ahead_, &ticket);
  ticket.ahead_->behind_ = &ticket;
  ticket.behind_ = first_;
  return false;
}

void CallQueue::GiveReason(std::string_view selector, std::string_view caller) {
  const io::Lock lock(lock_);
  reason_wanted_ = false;
  std::size_t others = 0;
  for (Ticket* ticket = first_; ticket != nullptr && (others == 0 || ticket != first_);
       ticket = ticket->behind_)
    ticket->WaitedBehind(selector, caller, others++);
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
  Ticket* const next = first_;
  taken_ = next != nullptr;
  if (next == nullptr) return nullptr;
  Unlink(*next);
  lock.Unlock();
  return next->Granted(scheduler);
}

bool CallQueue::Withdraw(Ticket& ticket) {
  const io::Lock lock(lock_);
  if (!ticket.queued_) return false;
  Unlink(ticket);
  return true;
}

void CallQueue::Join() {
  struct Joiner final : Ticket {
    io::Task* Granted(const io::Scheduler* /*scheduler*/) override {
      io::Thread& waiting = thread;  // This may be gone once `granted` is set.
      granted = true;
      waiting.Wake();
      return nullptr;
    }
    io::Thread& thread = io::Thread::Current();
    std::atomic<bool> granted{false};
  } joiner;
  if (!Enter(joiner)) {
    while (!joiner.granted) joiner.thread.Sleep({});
  }
  Begin({});
}

}  // namespace objwire::calls
