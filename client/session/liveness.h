// When a connection should send a heartbeat, and when it should give up on a silent peer.
#pragma once

#include <atomic>

#include "objwire/runtime/clock.h"
#include "objwire/runtime/error.h"

namespace objwire::session {

// For its session's I/O thread, except where marked. It reads no clock.
class Liveness {
 public:
  // The peer's hello must come within `patience`.
  void AwaitHello(Clock::time_point now, Clock::duration patience);
  // It has come. This side gives up after `patience` of silence, and the peer after
  // `peers_patience`, unless that is zero.
  void Open(Clock::time_point now, Clock::duration patience, Clock::duration peers_patience);
  void NoteInput() { had_input_ = true; }

  // Whether a period has ended, in which this side must have sent something; or why to give up.
  Result<bool> Check(Clock::time_point now);
  Clock::time_point next_check() const { return next_check_; }
  // Any thread. Whether Check is so late that the peer may have given up, as it is when this
  // process has been stopped.
  bool IsOverdue(Clock::time_point now) const {
    return now > overdue_at_.load(std::memory_order_relaxed);
  }
  // Any thread. IsOverdue is false until Check is late again.
  void Excuse() { overdue_at_ = Clock::time_point::max(); }

 private:
  void BeginPeriod(Clock::time_point now);

  Clock::duration patience_{};
  Clock::duration period_{};
  Clock::duration silence_{};
  Clock::time_point next_check_;
  std::atomic<Clock::time_point> overdue_at_{Clock::time_point::max()};
  bool open_ = false;
  bool had_input_ = false;
};

}  // namespace objwire::session
