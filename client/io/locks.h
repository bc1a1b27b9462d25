// Locks that Clang's thread-safety analysis can check. `./dev lint` runs it; GCC ignores it.
// docs/architecture.md has the order in which locks are taken.
#pragma once

#include <condition_variable>
#include <mutex>

#include "objwire/runtime/clock.h"
#include "objwire/runtime/internal/spin_lock.h"

#ifdef __clang__
#define OBJWIRE_THREAD_SAFETY(annotation) __attribute__((annotation))
#else
#define OBJWIRE_THREAD_SAFETY(annotation)
#endif
#define OBJWIRE_GUARDED_BY(lock) OBJWIRE_THREAD_SAFETY(guarded_by(lock))
#define OBJWIRE_REQUIRES(lock) OBJWIRE_THREAD_SAFETY(requires_capability(lock))
#define OBJWIRE_EXCLUDES(lock) OBJWIRE_THREAD_SAFETY(locks_excluded(lock))

namespace objwire::io {

template <class Base>
class OBJWIRE_THREAD_SAFETY(capability("lock")) Checked {
 public:
  void lock() OBJWIRE_THREAD_SAFETY(acquire_capability()) { base_.lock(); }
  void unlock() OBJWIRE_THREAD_SAFETY(release_capability()) { base_.unlock(); }

 private:
  friend class ConditionVariable;
  Base base_;
};

using Mutex = Checked<std::mutex>;
// For sections of a few instructions that never block.
using SpinLock = Checked<internal::SpinLock>;

// Holds a lock for a scope, except between Unlock and Relock.
template <class Base>
class OBJWIRE_THREAD_SAFETY(scoped_lockable) [[nodiscard]] Lock {
 public:
  explicit Lock(Checked<Base>& lock) OBJWIRE_THREAD_SAFETY(acquire_capability(lock)) : lock_(lock) {
    lock_.lock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() OBJWIRE_THREAD_SAFETY(release_capability()) {
    if (held_) lock_.unlock();
  }

  void Unlock() OBJWIRE_THREAD_SAFETY(release_capability()) {
    held_ = false;
    lock_.unlock();
  }
  void Relock() OBJWIRE_THREAD_SAFETY(acquire_capability()) {
    lock_.lock();
    held_ = true;
  }

 private:
  Checked<Base>& lock_;
  bool held_ = true;
};

// It follows the real clock and blocks the real thread, so it is only for what a simulation
// replaces. Everything else waits with io::Signal.
class ConditionVariable {
 public:
  // It may return early. False if the deadline has passed.
  bool WaitUntil(Mutex& mutex, Clock::time_point deadline) OBJWIRE_REQUIRES(mutex) {
    std::unique_lock adopted(mutex.base_, std::adopt_lock);
    const bool in_time = variable_.wait_until(adopted, deadline) == std::cv_status::no_timeout;
    adopted.release();
    return in_time;
  }
  void Wait(Mutex& mutex) OBJWIRE_REQUIRES(mutex) {
    std::unique_lock adopted(mutex.base_, std::adopt_lock);
    variable_.wait(adopted);
    adopted.release();
  }
  void NotifyOne() { variable_.notify_one(); }
  void NotifyAll() { variable_.notify_all(); }

 private:
  std::condition_variable variable_;
};

}  // namespace objwire::io
