// Notices a peer that floods this node with calls, and says for how long to read nothing from it,
// so that the peers which wait for their answers keep their pace.
#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "objwire/runtime/clock.h"

namespace objwire::session {

// For its session's I/O thread.
class FloodMeter {
 public:
  // With more of its calls unanswered than this, a peer is flooding. Its other calls are orderly.
  static constexpr std::size_t kMostOrderly = 256;
  static constexpr std::uint32_t kCallsPerPause = 256;
  // About a round trip, so that even one orderly caller keeps the flooder paused.
  static constexpr std::chrono::microseconds kPausePerOrderlyCall{50};
  static constexpr std::chrono::milliseconds kLongestPause{3};

  // `unanswered` includes this call.
  void NoteCall(std::size_t unanswered) {
    if (unanswered > kMostOrderly) {
      ++flooding_calls_;
    } else {
      ++orderly_calls_;
    }
  }

  // Call it after each read. `of_all_peers` counts the node's orderly calls. The pause is in
  // proportion to those of the others, so a flooder that is alone is never slowed.
  Clock::duration TakePause(std::atomic<std::uint64_t>& of_all_peers) {
    using std::memory_order_relaxed;
    if (const std::uint32_t own = std::exchange(orderly_calls_, 0)) {
      // Not an atomic addition, as a count that is lost between two threads does no harm.
      of_all_peers.store(of_all_peers.load(memory_order_relaxed) + own, memory_order_relaxed);
      accounted_for_ += own;
    }
    if (flooding_calls_ < kCallsPerPause) [[likely]]
      return {};
    flooding_calls_ = 0;
    const std::uint64_t total = of_all_peers.load(memory_order_relaxed);
    const auto of_others = static_cast<std::int64_t>(total - std::exchange(accounted_for_, total));
    throttled_ = of_others > 0;
    return kPausePerOrderlyCall *
           std::clamp<std::int64_t>(of_others, 0, kLongestPause / kPausePerOrderlyCall);
  }

  // Whether it was last found to be in others' way. It is then also read in smaller pieces.
  bool throttled() const { return throttled_; }

 private:
  std::uint64_t accounted_for_ = 0;  // Of `of_all_peers`: its own, and those that it paused for.
  std::uint32_t orderly_calls_ = 0;  // Since TakePause.
  std::uint32_t flooding_calls_ = 0;
  bool throttled_ = false;
};

}  // namespace objwire::session
