#include "objwire/client/io/watchdog.h"

#include "objwire/client/io/worker_pool.h"

namespace objwire::io {

void Watchdog::Start(std::function<void()> alarm) {
  thread_ = StartLibraryThread("objwire-watch", [this, alarm = std::move(alarm)] { Run(alarm); });
}

void Watchdog::Stop() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wakeup_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

void Watchdog::Wake() {
  const Lock lock(mutex_);
  asleep_ = false;
  wakeup_.NotifyOne();
}

void Watchdog::Run(const std::function<void()>& alarm) {
  constexpr std::chrono::milliseconds kPeriod{1};
  Lock lock(mutex_);
  std::uint64_t seen = 0;
  while (!stopping_) {
    wakeup_.WaitUntil(mutex_, Clock::now() + kPeriod);
    const std::uint64_t polls = reactor_.polls();
    if (std::exchange(seen, polls) != polls) continue;
    if (!io_taken_.load(std::memory_order_relaxed)) {
      lock.Unlock();
      alarm();
      lock.Relock();
      continue;
    }
    asleep_ = true;
    if (reactor_.asleep()) {
      while (asleep_ && !stopping_) wakeup_.Wait(mutex_);
    }
    asleep_ = false;
  }
}

}  // namespace objwire::io
