// The queue that lets an object run one remote call at a time.
#pragma once

#include <atomic>
#include <string>

#include "objwire/client/io/thread.h"
#include "objwire/runtime/internal/counted.h"
#include "objwire/runtime/internal/side.h"

namespace objwire::calls {

// A place in a CallQueue.
class Ticket {
 public:
  // The turn is now this ticket's. May return a task for `scheduler`, which can be null, instead
  // of posting it.
  virtual io::Task* Granted(const io::Scheduler* scheduler) = 0;

  // Under the queue's lock.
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

// Thread-safe. It hangs on its objects, so every connection and node of the process finds the same
// one.
class CallQueue final : public internal::Attachment {
 public:
  static CallQueue& Of(const Ref& object);
  // Makes `object` use this queue. Throws kMisuse if it has used another.
  void Share(const Ref& object);

  void Retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  void Release() override;

  // True if the turn is the caller's at once; otherwise `ticket` is queued.
  bool Enter(Ticket& ticket, bool curious = false);
  // Whether a ticket in the queue wants to know what it is waiting behind; the holder then tells.
  bool curious() const { return curious_.load(std::memory_order_relaxed); }
  void TellWaiters(std::string_view selector, std::string_view caller);
  // Passes the turn on. The result is as for Ticket::Granted.
  [[nodiscard]] io::Task* Leave(const io::Scheduler* scheduler);
  // True if `ticket` was still queued.
  bool Withdraw(Ticket& ticket);

  // Blocks until the turn is this thread's.
  void Join();

  // The thread that has the turn and is running; null while the turn is free or only promised.
  io::Thread* holder() const { return holder_.load(std::memory_order_acquire); }
  // Null if the holder is a thread that joined.
  Selector running() const { return running_.load(std::memory_order_relaxed); }
  void Begin(io::Thread& thread, Selector selector) {
    running_.store(selector, std::memory_order_relaxed);
    holder_.store(&thread, std::memory_order_release);
  }

 private:
  void Unlink(Ticket& ticket);

  std::atomic<std::uint32_t> count_{1};
  internal::SpinLock lock_;
  bool taken_ = false;
  std::atomic<bool> curious_{false};
  Ticket* first_ = nullptr;  // The queue is a ring.
  std::atomic<io::Thread*> holder_{nullptr};
  std::atomic<Selector> running_;
};

}  // namespace objwire::calls
