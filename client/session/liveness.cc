#include "objwire/client/session/liveness.h"

#include <algorithm>

namespace objwire::session {
namespace {

using std::chrono::milliseconds;

constexpr int kPeriodsPerPatience = 4;
constexpr milliseconds kShortestPeriod{10};

std::string ToText(Clock::duration duration) {
  const auto count = std::chrono::ceil<milliseconds>(duration).count();
  return count % 1000 == 0 ? std::to_string(count / 1000) + " s" : std::to_string(count) + " ms";
}

}  // namespace

void Liveness::AwaitHello(Clock::time_point now, Clock::duration patience) {
  patience_ = patience;
  next_check_ = now + patience;
}

void Liveness::Open(Clock::time_point now, Clock::duration patience,
                    Clock::duration peers_patience) {
  open_ = true;
  patience_ = patience;
  if (peers_patience != Clock::duration::zero()) patience = std::min(patience, peers_patience);
  period_ = std::max<Clock::duration>(patience / kPeriodsPerPatience, kShortestPeriod);
  BeginPeriod(now);
}

// This side may have been silent for nearly two periods already, and the peer allows four.
void Liveness::BeginPeriod(Clock::time_point now) {
  next_check_ = now + period_;
  overdue_at_.store(next_check_ + period_, std::memory_order_relaxed);
}

Result<bool> Liveness::Check(Clock::time_point now) {
  if (now < next_check_) return false;
  if (!open_) return Error(Code::kDeadline, "no hello came within " + ToText(patience_));
  // Periods are counted instead of time, so a process that was suspended does not blame its peers.
  silence_ = std::exchange(had_input_, false) ? Clock::duration{} : silence_ + period_;
  BeginPeriod(now);
  if (silence_ < patience_) return true;
  return Error(Code::kPeerLost, "nothing came from the peer for " + ToText(patience_));
}

}  // namespace objwire::session
