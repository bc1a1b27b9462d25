// Foresees whether a thread that waits for an answer will wait for another straight afterwards.
#pragma once

#include <chrono>
#include <cstdint>

#include "objwire/runtime/clock.h"

namespace objwire::io {

// Waits come in bursts, and a burst is expected to be as long as the last. So a loop that does
// nothing but call is recognized, and so is the last call in each tick of a control loop. For its
// own thread.
class WaitPattern {
 public:
  static constexpr std::chrono::microseconds kLongestGap{100};
  // A longer wait ends a burst, as reading its own answers then gains a thread nothing.
  static constexpr std::chrono::milliseconds kLongestWait{1};

  void NoteBegin(Clock::time_point now) {
    if (now - ended_ > kLongestGap || ended_ - began_ > kLongestWait) {
      last_burst_ = burst_;
      burst_ = 0;
    }
    ++burst_;
    began_ = now;
  }
  void NoteEnd(Clock::time_point now) { ended_ = now; }

  // Of the present wait, or else the last.
  bool expects_another() const {
    constexpr std::uint64_t kEndless = 64;
    constexpr std::uint64_t kSurprise = 4;
    return burst_ > 1 &&
           (burst_ < last_burst_ || burst_ > last_burst_ + kSurprise || burst_ > kEndless);
  }
  // Between two waits.
  bool ExpectsOneAt(Clock::time_point now) const {
    return expects_another() && now - ended_ <= kLongestGap;
  }

 private:
  Clock::time_point began_;
  Clock::time_point ended_;
  std::uint64_t burst_ = 0;
  std::uint64_t last_burst_ = 0;
};

}  // namespace objwire::io
