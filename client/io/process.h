// What concerns the whole process: descriptors, forks, randomness and the cheap clock.
#pragma once

#include <time.h>

#include <atomic>
#include <cstdint>
#include <memory>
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

// A T that is never destroyed. A forked child gets a new one, as the parent's may be locked.
template <class T>
T& OfThisProcess() {
  struct Instance {
    T value{};
    std::uint32_t forks = ForkCount();
    Instance* parents = nullptr;
  };
  static constinit std::atomic<Instance*> current{nullptr};
  Instance* known = current.load();
  if (known != nullptr && known->forks == ForkCount()) return known->value;
  auto made = std::make_unique<Instance>();
  made->parents = known;
  return current.compare_exchange_strong(known, made.get()) ? made.release()->value : known->value;
}

// From the kernel's generator; never 0.
std::uint64_t RandomSecret();

// Behind Clock::now() by up to a scheduler tick, and several times cheaper.
inline Clock::time_point CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Clock::time_point(std::chrono::seconds(now.tv_sec) +
                           std::chrono::nanoseconds(now.tv_nsec));
}

// As cheap, and ahead of Clock::now() by up to a tick; for a deadline that must not come early.
inline Clock::time_point LateNow() {
  static const std::chrono::nanoseconds tick = [] {
    timespec resolution{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return std::chrono::nanoseconds(resolution.tv_nsec);
  }();
  return CoarseNow() + tick;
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
