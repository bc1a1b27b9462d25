// The time, at three prices. All three follow a test's fake clock.
#pragma once

#include <time.h>

#include <optional>

#include "objwire/runtime/clock.h"

namespace objwire::io {

// With none, a wait has no end.
using Deadline = std::optional<Clock::time_point>;

using internal::Now;

// Behind Now() by up to a tick of the kernel's, and several times cheaper.
inline Clock::time_point CoarseNow() {
  if (internal::fake_time != nullptr) [[unlikely]]
    return *internal::fake_time;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Clock::time_point(std::chrono::seconds(now.tv_sec) +
                           std::chrono::nanoseconds(now.tv_nsec));
}

// As cheap, and ahead of Now() by up to a tick; for a deadline that must not come early.
inline Clock::time_point LateNow() {
  static const std::chrono::nanoseconds tick = [] {
    timespec resolution{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return std::chrono::nanoseconds(resolution.tv_nsec);
  }();
  return internal::fake_time != nullptr ? *internal::fake_time : CoarseNow() + tick;
}

inline bool HasPassed(const Deadline& deadline) {
  return deadline && LateNow() >= *deadline && Now() >= *deadline;
}

}  // namespace objwire::io
