// Lets threads wait for a change to something that several of them care about.
#pragma once

#include <stop_token>
#include <vector>

#include "objwire/client/io/scheduler.h"

namespace objwire::io {

// Thread-safe.
class Signal {
 public:
  // Call it after the change.
  void Notify();
  // How often Notify has been called.
  std::uint64_t count() const { return count_.load(); }

  // Blocks until `done()`, which is checked at each Notify. Returns false at the deadline, or on a
  // stop.
  bool WaitUntil(Scheduler& scheduler, Condition done, Deadline deadline = {},
                 const std::stop_token& stop = {}) {
    return WaitUntil(&scheduler, done, deadline, stop);
  }
  // With no scheduler, the thread only sleeps.
  bool WaitUntil(Scheduler* scheduler, Condition done, Deadline deadline,
                 const std::stop_token& stop);

 private:
  void Remove(Thread& thread);

  std::atomic<std::uint64_t> count_{0};
  SpinLock lock_;
  std::vector<Thread*> waiting_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::io
