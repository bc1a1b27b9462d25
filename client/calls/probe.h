// The timing of one call that is being explained or metered. No other call has one.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "objwire/client/calls/meter.h"
#include "objwire/client/io/clock.h"
#include "objwire/proto/wire.pb.h"

namespace objwire::calls {

// What a call's sender has asked to be told.
enum class Explain : std::uint8_t { kNothing, kTiming, kTimingAndCallers };

// Thread-safe.
class Probe {
 public:
  explicit Probe(std::vector<std::shared_ptr<Meter>> meters = {}) : meters_(std::move(meters)) {}

  // Where the call is served. Only the first NoteBehind counts.
  void NoteBehind(std::string behind);
  void NoteStart();
  // Tells the meters, and returns what to tell a sender that has asked.
  wire::Timing Finish(const std::string& selector, bool failed);

  // Where it was sent. `route` is the connection that the timing came over.
  void NoteTiming(wire::Timing timing, std::string route);
  Explanation ToExplanation();

 private:
  const Clock::time_point made_ = io::Now();
  const std::vector<std::shared_ptr<Meter>> meters_;

  io::SpinLock lock_;
  std::optional<Clock::time_point> started_ OBJWIRE_GUARDED_BY(lock_);
  std::string behind_ OBJWIRE_GUARDED_BY(lock_);
  std::optional<wire::Timing> timing_ OBJWIRE_GUARDED_BY(lock_);
  std::string route_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::calls
