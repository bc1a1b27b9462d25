// Decides whether to poll before sleeping. Waking a sleeping core is most of a round trip, so
// polling pays while answers come quickly, and is waste when they do not.
#pragma once

#include <algorithm>
#include <chrono>

namespace objwire::io {

// After each poll that came to nothing it sits out twice as many waits. Not thread-safe.
class SpinPolicy {
 public:
  static constexpr std::chrono::microseconds kBudget{70};

  bool ShouldSpin() {
#ifdef OBJWIRE_NEVER_SPIN  // For measuring what polling gains and costs.
    return false;
#endif
    if (sit_out_ == 0) return true;
    --sit_out_;
    return false;
  }
  void Paid() { penalty_ -= (penalty_ + 7) / 8; }
  void Wasted() {
    sit_out_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kLongestSitOut);
  }

 private:
  static constexpr unsigned kLongestSitOut = 511;

  unsigned penalty_ = 0;
  unsigned sit_out_ = 0;
};

}  // namespace objwire::io
