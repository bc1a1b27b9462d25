// Whether to poll before sleeping. Waking a sleeping core can be most of a round trip, so polling
// pays while input follows closely on output, and is waste when it does not.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "objwire/runtime/clock.h"

namespace objwire::io {

inline constexpr std::chrono::microseconds kLongestSpin{70};

// For a wait for an answer. After each poll that found nothing, it skips polling for twice as many
// waits. Not thread-safe.
class AnswerSpinPolicy {
 public:
  bool ShouldSpin() {
    if (waits_to_skip_ == 0) return true;
    --waits_to_skip_;
    return false;
  }
  void NoteSpin(Clock::duration time) {
    if (time <= kLongestSpin) return void(penalty_ -= (penalty_ + 7) / 8);
    waits_to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMostSkipped);
  }

 private:
  static constexpr unsigned kMostSkipped = 511;

  unsigned penalty_ = 0;
  unsigned waits_to_skip_ = 0;
};

// For a node that has nothing to do. Polling would also find the calls of a peer that keeps a fast
// pace of its own, at the price of a whole core. So from time to time this tries both ways, and
// polls only if input then comes sooner, as it does from a peer that waits for each answer. Not
// thread-safe.
class IdleSpinPolicy {
 public:
  // `inputs` counts reads so far. `now()` is called only now and then.
  template <class Now>
  bool ShouldSpin(std::uint64_t inputs, Now now) {
    if (--waits_left_ == 0) [[unlikely]]
      Advance(inputs, now());
    return spins_ != (phase_ == Phase::kTryingOther);
  }
  // After each time that it has polled.
  void NoteSpin(Clock::duration time) {
    spun_ += time;
    ++spins_counted_;
    in_vain_ += time > kLongestSpin ? 1 : 0;
  }

 private:
  enum class Phase : std::uint8_t { kSettled, kTimingUsual, kTryingOther };

  static constexpr unsigned kWaitsPerStep = 32;
  // Trying the other way costs little at these distances.
  static constexpr std::chrono::milliseconds kSpinningFor{100};
  static constexpr unsigned kStepsOfSleeping = 16;

  // Whether polling has cost no more than the work between, or than sleeping would have.
  bool IsCheap(Clock::duration elapsed) const {
    constexpr std::chrono::microseconds kCostOfSleep{5};
    return 16 * in_vain_ < spins_counted_ &&
           (2 * spun_ < elapsed || spun_ < spins_counted_ * kCostOfSleep);
  }

  void Advance(std::uint64_t inputs, Clock::time_point now) {
    waits_left_ = kWaitsPerStep;
    if (phase_ == Phase::kSettled && (spins_ ? now - began_ < kSpinningFor : --steps_left_ != 0))
      return;
    const Clock::duration each = (now - began_) / std::max<std::int64_t>(inputs - inputs_, 1);
    const bool is_cheap = spins_ && IsCheap(now - began_);
    began_ = now;
    inputs_ = inputs;
    spun_ = {};
    spins_counted_ = in_vain_ = 0;
    if (phase_ == Phase::kSettled) {
      if (!is_cheap) phase_ = Phase::kTimingUsual;
    } else if (phase_ == Phase::kTimingUsual) {
      usual_ = each;
      phase_ = Phase::kTryingOther;
    } else {
      const bool pays = spins_ ? 100 * usual_ < 93 * each : 100 * each < 93 * usual_;
      // It changes its way only on the second such result in a row, as one can be chance.
      if (pays != spins_ && in_doubt_) spins_ = pays;
      in_doubt_ = pays != spins_;
      phase_ = in_doubt_ ? Phase::kTimingUsual : Phase::kSettled;
      steps_left_ = kStepsOfSleeping;
    }
  }

  Phase phase_ = Phase::kSettled;
  bool spins_ = true;
  bool in_doubt_ = false;
  unsigned waits_left_ = kWaitsPerStep;
  unsigned steps_left_ = kStepsOfSleeping;
  Clock::time_point began_;   // Of the phase.
  std::uint64_t inputs_ = 0;  // At that time.
  Clock::duration spun_{};    // Since then, as are the next two.
  std::int64_t spins_counted_ = 0;
  std::int64_t in_vain_ = 0;
  Clock::duration usual_{};  // The time for each input, in the way that it has settled on.
};

}  // namespace objwire::io
