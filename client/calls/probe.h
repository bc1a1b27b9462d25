// The timing of a call that is being explained or metered. No other call has one.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "objwire/client/inspection.h"
#include "objwire/proto/wire.pb.h"
#include "objwire/runtime/call_scope.h"

namespace objwire::calls {

// Thread-safe.
class Meter {
 public:
  void Record(const std::string& selector, Clock::duration time, bool failed);
  // Starts again from nothing.
  std::vector<SelectorLoad> Read();

 private:
  struct Tally {
    std::uint64_t calls = 0;
    std::uint64_t errors = 0;
    std::array<std::uint64_t, 512> by_time{};  // Eight to each power of two.
  };

  std::mutex mutex_;
  std::map<std::string, Tally> tallies_;
};

// The meters of one node, by object. Thread-safe.
class Meters {
 public:
  bool any() const { return any_.load(std::memory_order_relaxed); }
  void Add(const Ref& object, std::shared_ptr<Meter> meter);
  void Remove(const std::shared_ptr<Meter>& meter);
  std::vector<std::shared_ptr<Meter>> Of(const Ref& object);

 private:
  std::mutex mutex_;
  std::multimap<const void*, std::shared_ptr<Meter>> meters_;
  std::atomic<bool> any_{false};
};

struct Probe {
  // Where the call is served.
  Clock::time_point arrived = Clock::now();
  std::optional<Clock::time_point> started;
  std::vector<std::shared_ptr<Meter>> meters;
  std::string behind;
  // Where it was sent; guarded by the call's lock.
  std::optional<wire::Timing> timing;
  std::string route;
};

}  // namespace objwire::calls
