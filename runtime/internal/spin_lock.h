// A one-byte lock for sections of a few instructions that never block.
#pragma once

#include <sched.h>

#include <atomic>

namespace objwire::internal {

class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins > 200) sched_yield();  // The holder has lost its core.
      }
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace objwire::internal
