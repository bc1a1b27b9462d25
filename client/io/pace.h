// How long each kind of task has lately taken, which decides what a worker does before it runs one.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

#include "objwire/client/io/task.h"

namespace objwire::io {

enum class Pace : std::uint8_t {
  kQuick,  // Over before another thread could be woken.
  kBrief,  // Worth another core if there is more to do, but too short to hold anybody up.
  kLong,   // It may be blocking. A kind that has never run counts as this.
};

// Thread-safe. An update that is lost between two threads does no harm.
class Paces {
 public:
  static constexpr std::chrono::microseconds kLongestQuick{20};
  static constexpr std::chrono::microseconds kLongestBrief{100};

  Pace Of(std::uint16_t kind) const {
    const std::uint16_t estimate = estimates_[kind].load(std::memory_order_relaxed);
    if (estimate == kQuick) [[likely]]
      return Pace::kQuick;
    return estimate != kUnknown && estimate <= kLongestBrief.count() ? Pace::kBrief : Pace::kLong;
  }

  // A task that loses its core seems slower than it is. So an estimate rises only half way towards
  // a longer time, and falls most of the way towards a shorter one.
  void Note(std::uint16_t kind, std::chrono::nanoseconds time) {
    const std::uint16_t before = estimates_[kind].load(std::memory_order_relaxed);
    const auto sample = std::min(std::chrono::ceil<std::chrono::microseconds>(time), kCeiling);
    const auto mean = before == kUnknown        ? sample.count()
                      : sample.count() > before ? (before + sample.count()) / 2
                                                : (before + 7 * sample.count()) / 8;
    const std::uint16_t after = mean <= kLongestQuick.count() ? kQuick : mean;
    // Quick kinds are never written, so all cores keep them in their caches.
    if (after != before) estimates_[kind].store(after, std::memory_order_relaxed);
  }
  // One has been running for a long time, and has not ended.
  void NoteBlocked(std::uint16_t kind) {
    estimates_[kind].store(kCeiling.count(), std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint16_t kUnknown = 0;
  static constexpr std::uint16_t kQuick = 1;
  static constexpr std::chrono::microseconds kCeiling{1000};

  std::array<std::atomic<std::uint16_t>, Task::kKinds> estimates_{};  // In microseconds.
};

}  // namespace objwire::io
