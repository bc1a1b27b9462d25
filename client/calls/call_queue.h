// The queue that lets an object run one remote call at a time. Being at its front is a turn.
#pragma once

#include <atomic>
#include <string>

#include "objwire/client/calls/chain.h"
#include "objwire/runtime/internal/side.h"

namespace objwire::calls {

// A place in a CallQueue.
class Ticket {
 public:
  // The turn is now this ticket's. May return a task for `scheduler`, which can be null, instead
  // of posting it.
  virtual io::Task* Granted(const io::Scheduler* scheduler) = 0;

  // Says which call had the turn while this waited, with `others` tickets ahead of this one. It is
  // called under the queue's lock.
  virtual void WaitedBehind(std::string_view /*selector*/, std::string_view /*caller*/,
                            std::size_t /*others*/) {}

 protected:
  ~Ticket() = default;

 private:
  friend class CallQueue;
  Ticket* ahead_ = nullptr;
  Ticket* behind_ = nullptr;
  bool queued_ = false;
};

// Thread-safe. It is attached to its objects, so every connection and node of the process finds the
// same one.
class CallQueue final : public internal::Attachment {
 public:
  static CallQueue& Of(const Ref& object);
  // Whether this thread has the turn of `object`.
  static bool IsMyTurn(const Ref& object);
  // Makes `object` use this queue. Throws kMisuse if it has used another.
  void Share(const Ref& object);

  void Retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  void Release() override;

  // True if the turn is the caller's at once; otherwise `ticket` is queued. With `wants_reason` it
  // will be told what it waited behind.
  bool Enter(Ticket& ticket, bool wants_reason = false);
  // If this is true when a turn ends, its holder should call GiveReason.
  bool reason_wanted() const { return reason_wanted_.load(std::memory_order_relaxed); }
  void GiveReason(std::string_view selector, std::string_view caller);
  // Passes the turn on. The result is as for Ticket::Granted.
  [[nodiscard]] io::Task* Leave(const io::Scheduler* scheduler);
  // True if `ticket` was still queued.
  bool Withdraw(Ticket& ticket);

  // Blocks until the turn is this thread's.
  void Join();

  // For the thread that has been granted the turn, as it starts to use it.
  void Begin(Selector selector) {
    running_.store(selector, std::memory_order_relaxed);
    holder_.store(&CallingThread::Current(), std::memory_order_release);
  }
  // The thread that has begun its turn; null while the turn is free, or granted but not begun.
  CallingThread* holder() const { return holder_.load(std::memory_order_acquire); }
  // Null if the holder is a thread that joined.
  Selector running() const { return running_.load(std::memory_order_relaxed); }

 private:
  void Unlink(Ticket& ticket) OBJWIRE_REQUIRES(lock_);

  std::atomic<std::uint32_t> count_{1};
  io::SpinLock lock_;
  bool taken_ OBJWIRE_GUARDED_BY(lock_) = false;
  std::atomic<bool> reason_wanted_{false};
  Ticket* first_ OBJWIRE_GUARDED_BY(lock_) = nullptr;  // The tickets form a circular list.
  std::atomic<CallingThread*> holder_{nullptr};
  std::atomic<Selector> running_;
};

}  // namespace objwire::calls
