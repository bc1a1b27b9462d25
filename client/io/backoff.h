// Delays between attempts: doubling up to a cap, and jittered so that clients do not move in step.
#pragma once

#include <algorithm>

#include "objwire/client/io/environment.h"
#include "objwire/runtime/clock.h"

namespace objwire::io {

// Not thread-safe.
class Backoff {
 public:
  Clock::duration Next() {
    const Clock::duration half = ceiling_ / 2;
    ceiling_ = std::min<Clock::duration>(2 * ceiling_, std::chrono::seconds(1));
    return half + Clock::duration(RandomSecret() % half.count());
  }
  bool fresh() const { return ceiling_ == kFirst; }
  void Reset() { ceiling_ = kFirst; }

 private:
  static constexpr Clock::duration kFirst = std::chrono::milliseconds(10);
  Clock::duration ceiling_ = kFirst;
};

}  // namespace objwire::io
