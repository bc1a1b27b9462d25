#include "objwire/client/calls/probe.h"

#include "objwire/runtime/text.h"

namespace objwire::calls {

void Probe::NoteBehind(std::string behind) {
  const io::Lock lock(lock_);
  if (behind_.empty()) behind_ = std::move(behind);
}

void Probe::NoteStart() {
  const io::Lock lock(lock_);
  started_ = io::Now();
}

wire::Timing Probe::Finish(const std::string& selector, bool failed) {
  const Clock::time_point now = io::Now();
  for (const auto& meter : meters_) meter->Record(selector, now - made_, failed);
  wire::Timing timing;
  const io::Lock lock(lock_);
  timing.set_waiting_ns((started_.value_or(now) - made_).count());
  timing.set_running_ns((now - started_.value_or(now)).count());
  timing.set_behind(behind_);
  return timing;
}

void Probe::NoteTiming(wire::Timing timing, std::string route) {
  const io::Lock lock(lock_);
  timing_ = std::move(timing);
  route_ = std::move(route);
}

Explanation Probe::ToExplanation() {
  Explanation explanation{.total = io::Now() - made_};
  const io::Lock lock(lock_);
  if (!timing_) return explanation;
  const std::uint32_t relays = timing_->relays();
  explanation.route = (relays == 0   ? "direct, to "
                       : relays == 1 ? "relayed by "
                                     : "relayed " + std::to_string(relays) + " times, first by ") +
                      route_;
  explanation.waiting = std::chrono::nanoseconds(timing_->waiting_ns());
  explanation.running = std::chrono::nanoseconds(timing_->running_ns());
  explanation.behind = Printable(timing_->behind(), 1000);
  return explanation;
}

}  // namespace objwire::calls
