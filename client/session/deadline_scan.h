// One pass over a session's calls, to find those that are late and when to look again. Calls are in
// no order of time, so that taking one on and answering it cost nothing for its deadline.
#pragma once

#include <algorithm>
#include <vector>

#include "objwire/client/calls/call.h"

namespace objwire::session {

class DeadlineScan {
 public:
  explicit DeadlineScan(Clock::time_point now) : now_(now) {}

  // For each slot of the tables, under the session's lock.
  void operator()(const calls::CallPtr& call) {
    ++slots_;
    if (!call || !call->deadline() || call->interrupted()) return;
    if (*call->deadline() <= now_) return late_.push_back(call);
    earliest_ = std::min(earliest_, *call->deadline());
  }

  // When to scan again, if there is other work at `other`. A scan takes time in proportion to the
  // tables, so it is repeated no faster than that.
  Clock::time_point Next(Clock::time_point other) const {
    constexpr std::chrono::nanoseconds kPerSlot{200};
    constexpr std::int64_t kOverheadInSlots = 1000;
    return std::max(std::min(earliest_, other), now_ + kPerSlot * (kOverheadInSlots + slots_));
  }

  // Without the lock.
  void InterruptLate() const {
    for (const calls::CallPtr& call : late_) call->Interrupt(Code::kDeadline);
  }

 private:
  const Clock::time_point now_;
  Clock::time_point earliest_ = Clock::time_point::max();
  std::int64_t slots_ = 0;
  std::vector<calls::CallPtr> late_;
};

}  // namespace objwire::session
