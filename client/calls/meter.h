// Counts and times the calls to an object, for `objwire top`.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "objwire/client/inspection.h"
#include "objwire/client/io/locks.h"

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

  io::Mutex mutex_;
  std::map<std::string, Tally> tallies_ OBJWIRE_GUARDED_BY(mutex_);
};

// The meters of one node, by object. Thread-safe.
class Meters {
 public:
  bool any() const { return any_.load(std::memory_order_relaxed); }
  void Add(const Ref& object, std::shared_ptr<Meter> meter);
  void Remove(const std::shared_ptr<Meter>& meter);
  std::vector<std::shared_ptr<Meter>> Of(const Ref& object);

 private:
  io::Mutex mutex_;
  std::multimap<const void*, std::shared_ptr<Meter>> meters_ OBJWIRE_GUARDED_BY(mutex_);
  std::atomic<bool> any_{false};
};

}  // namespace objwire::calls
