// Functions that wait for a time.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "objwire/client/io/clock.h"

namespace objwire::io {

// For one scheduler's I/O thread, which also runs the functions.
class Timers {
 public:
  // Timers that are due at the same time run in the order in which they were added.
  using Id = std::pair<Clock::time_point, std::uint64_t>;

  // `set_alarm(time)` asks for a call of RunDue at that time, in place of any earlier request.
  explicit Timers(std::function<void(Clock::time_point)> set_alarm)
      : set_alarm_(std::move(set_alarm)) {}

  Id Add(Clock::time_point due, std::function<void()> function) {
    const Id id(due, ++last_serial_);
    functions_.emplace(id, std::move(function));
    if (!alarm_ || due < *alarm_) set_alarm_(alarm_.emplace(due));
    return id;
  }
  // Does nothing if it has run.
  void Cancel(const Id& id) { functions_.erase(id); }
  void CancelAll() { std::exchange(functions_, {}); }

  void RunDue() {
    const Id last(Now(), last_serial_);
    while (!functions_.empty() && functions_.begin()->first <= last)
      functions_.extract(functions_.begin()).mapped()();
    alarm_.reset();
    if (!functions_.empty()) set_alarm_(alarm_.emplace(functions_.begin()->first.first));
  }

 private:
  const std::function<void(Clock::time_point)> set_alarm_;
  std::map<Id, std::function<void()>> functions_;
  std::uint64_t last_serial_ = 0;
  Deadline alarm_;
};

}  // namespace objwire::io
