// What the library knows of one thread, whether the program's or a node's: its role, and how to
// wake it.
#pragma once

#include <atomic>
#include <functional>

#include "objwire/client/io/clock.h"
#include "objwire/client/io/process.h"
#include "objwire/client/io/wait_pattern.h"
#include "objwire/runtime/error.h"

namespace objwire::io {

class Reactor;
class Scheduler;

// Reused after its thread ends and never freed, so a late Wake is harmless.
class Thread {
 public:
  // A simulation's own way to stop and resume one thread.
  class Parker {
   public:
    virtual void Sleep(Deadline deadline) = 0;
    virtual void Wake() = 0;

   protected:
    ~Parker() = default;
  };

  static Thread& Current() { return current_ != nullptr ? *current_ : Adopt(); }

  // Any thread. Makes this one look again at what it is waiting for.
  void Wake();
  // Until Wake or the deadline; it may also return early.
  void Sleep(Deadline deadline);
  // From a true result until the next call, Wake interrupts `reactor`. False if woken already.
  bool SleepIn(Reactor* reactor);

  // The only code of the program's that an I/O thread runs is a stop callback.
  void ThrowIfDoingIo() const {
    if (doing_io_for != nullptr)
      throw Error(Code::kMisuse, "a stop callback must not wait for a remote call");
  }

  // Only the thread itself writes these.
  Scheduler* doing_io_for = nullptr;
  Scheduler* worker_of = nullptr;
  std::atomic<const Scheduler*> executor_of{nullptr};
  // The scheduler whose I/O it will go on with at once, as the task that it is running is not long.
  const Scheduler* in_batch_of = nullptr;
  WaitPattern waits;
  // While a task is being timed, the part of that time which says nothing about the task.
  std::optional<Clock::duration> untimed;
  const std::function<void()>* while_waiting = nullptr;  // See WhileWaiting in node.h.
  Parker* parker = nullptr;

 private:
  friend PerThread<Thread>;
  static Thread& Adopt();
  void Reset();

  static constinit thread_local Thread* current_;

  Mutex mutex_;
  ConditionVariable wakeup_;
  bool woken_ OBJWIRE_GUARDED_BY(mutex_) = false;
  Reactor* sleeping_in_ OBJWIRE_GUARDED_BY(mutex_) = nullptr;
};

// While it lives, a task that is being timed on `thread`, the present one, is not.
class Untimed {
 public:
  explicit Untimed(Thread& thread, bool applies = true) : thread_(thread) {
    if (applies && thread.untimed) [[unlikely]]
      began_ = Clock::now() - *std::exchange(thread.untimed, {});
  }
  Untimed(const Untimed&) = delete;
  Untimed& operator=(const Untimed&) = delete;
  ~Untimed() {
    if (began_) [[unlikely]]
      thread_.untimed = Clock::now() - *began_;
  }

 private:
  Thread& thread_;
  std::optional<Clock::time_point> began_;  // Less what was untimed before.
};

}  // namespace objwire::io
