// Decides whether to poll before sleeping. Waking a sleeping core is most of a round trip, so
// polling pays while answers come quickly, and is waste when they do not.
#pragma once

#include <algorithm>
#include <chrono>

namespace objwire::io {

// After each poll that found nothing, it skips polling for twice as many waits. Not thread-safe.
class SpinPolicy {
 public:
  static constexpr std::chrono::microseconds kBudget{70};

  bool ShouldSpin() {
#ifdef OBJWIRE_NEVER_SPIN  // For measuring what polling gains and costs.
    return false;
#endif
    if (waits_to_skip_ == 0) return true;
    --waits_to_skip_;
    return false;
  }
  void Succeeded() { penalty_ -= (penalty_ + 7) / 8; }
  void Failed() {
    waits_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkipped);
  }

 private:
  static constexpr unsigned kMostSkipped = 511;

  unsigned penalty_ = 0;
  unsigned waits_to_skip_ = 0;
};

}  // namespace objwire::io
