// The clock of every deadline and timer.
#pragma once

// It brings the clocks and durations of <chrono>. That header adds formatting and calendars, which
// would take a third of the time in which a small client compiles.
#include <mutex>

namespace objwire {

using Clock = std::chrono::steady_clock;

namespace internal {

// Null, except in a test that keeps the time itself. Change it only while no node exists.
extern constinit const Clock::time_point* fake_time;

inline Clock::time_point Now() { return fake_time == nullptr ? Clock::now() : *fake_time; }

}  // namespace internal
}  // namespace objwire
