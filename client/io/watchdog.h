// Notices when nobody is doing a scheduler's I/O, as when a task that is usually quick blocks.
#pragma once

#include <functional>
#include <thread>

#include "objwire/client/io/locks.h"
#include "objwire/client/io/reactor.h"

namespace objwire::io {

// Its thread looks at the reactor every millisecond, and sleeps while the I/O thread does.
// Thread-safe.
class Watchdog {
 public:
  // `io_taken` says whether there is an I/O thread.
  Watchdog(const Reactor& reactor, const std::atomic<bool>& io_taken)
      : reactor_(reactor), io_taken_(io_taken) {}

  // `alarm` runs after each period in which the reactor was not polled, if the I/O is free then.
  void Start(std::function<void()> alarm);
  void Stop();

  // After each time that the I/O has been given up.
  void Arm() {
    if (asleep_.load()) [[unlikely]]
      Wake();
  }

 private:
  void Run(const std::function<void()>& alarm);
  void Wake();

  const Reactor& reactor_;
  const std::atomic<bool>& io_taken_;
  std::thread thread_;
  std::atomic<bool> asleep_{false};
  Mutex mutex_;
  ConditionVariable wakeup_;
  bool stopping_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::io
