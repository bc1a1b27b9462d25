// What concerns the whole process: descriptors, forks, randomness and the cheap clock.
#pragma once

#include <time.h>

#include <cstdint>
#include <utility>

#include "objwire/runtime/call_scope.h"

namespace objwire::io {

// Owns a socket, which must have been opened close-on-exec. A forked child finds /dev/null in its
// place, so that it keeps no port, connection or name alive.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Differs in a forked child from what it was in the parent.
std::uint32_t ForkCount();

// From the kernel's generator; never 0.
std::uint64_t RandomSecret();

// Behind Clock::now() by up to a scheduler tick, and several times cheaper.
inline Clock::time_point CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Clock::time_point(std::chrono::seconds(now.tv_sec) +
                           std::chrono::nanoseconds(now.tv_nsec));
}

// Delays between attempts: doubling up to a cap, and jittered so that clients do not move in step.
class Backoff {
 public:
  Clock::duration Next();
  bool fresh() const { return ceiling_ == kFirst; }
  void Reset() { ceiling_ = kFirst; }

 private:
  static constexpr Clock::duration kFirst = std::chrono::milliseconds(10);
  Clock::duration ceiling_ = kFirst;
};

}  // namespace objwire::io
