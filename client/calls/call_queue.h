// The queue that lets an object run one remote call at a time. Being at its front is a turn.
//
// A call is granted its turn before it has a thread, and claims the turn once it has one. Until
// then, a thread that the call may need can pass it, as the two would otherwise wait for each
// other.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "objwire/client/calls/chain.h"
#include "objwire/runtime/internal/side.h"

namespace objwire::calls {

struct Snapshot;

// A place in a CallQueue.
class Ticket {
 public:
  // The turn is now this ticket's. May return a task for `scheduler`, which can be null, instead
  // of posting it.
  virtual io::Task* Granted(const io::Scheduler* scheduler) = 0;

  // Whether it might never get to claim its turn while `thread` waits. It is called under the
  // queue's lock.
  virtual bool MayNeed(const io::Thread& /*thread*/) const { return false; }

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
  // For a ticket that has been granted the turn, on the thread that is to use it. If it has been
  // passed, it is next: this then waits, or else returns false and it is granted the turn again.
  enum class IfPassed : bool { kWait, kQueue };
  [[nodiscard]] bool Claim(Ticket& ticket, IfPassed if_passed);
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

  // For the holder. It is dropped when the turn ends.
  void set_snapshot(std::shared_ptr<const Snapshot> snapshot) {
    const io::Lock lock(lock_);
    snapshot_.swap(snapshot);
  }
  std::shared_ptr<const Snapshot> snapshot() {
    const io::Lock lock(lock_);
    return snapshot_;
  }

 private:
  class Joiner;

  void Append(Ticket& ticket) OBJWIRE_REQUIRES(lock_);
  void Unlink(Ticket& ticket) OBJWIRE_REQUIRES(lock_);
  // True if the turn is now that of `thread`.
  bool Pass(const io::Thread& thread) OBJWIRE_REQUIRES(lock_);
  // Returns null if no queued joiner has passed.
  Joiner* LetJoinerPass() OBJWIRE_REQUIRES(lock_);
  void Await(Joiner& joiner) OBJWIRE_EXCLUDES(lock_);

  std::atomic<std::uint32_t> count_{1};
  io::SpinLock lock_;
  bool taken_ OBJWIRE_GUARDED_BY(lock_) = false;
  std::atomic<bool> reason_wanted_{false};
  Ticket* first_ OBJWIRE_GUARDED_BY(lock_) = nullptr;      // The tickets form a circular list.
  Ticket* unclaimed_ OBJWIRE_GUARDED_BY(lock_) = nullptr;  // It has the turn.
  Ticket* passed_ OBJWIRE_GUARDED_BY(lock_) = nullptr;  // It was `unclaimed_`, and will be again.
  std::vector<Joiner*> joiners_ OBJWIRE_GUARDED_BY(lock_);  // Those that are in Join.
  std::shared_ptr<const Snapshot> snapshot_ OBJWIRE_GUARDED_BY(lock_);
  std::atomic<CallingThread*> holder_{nullptr};
  std::atomic<Selector> running_;
};

}  // namespace objwire::calls
