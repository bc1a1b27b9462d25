// Where nodes get their threads, their network and their random numbers. A simulation replaces it,
// together with the clock, to run real nodes under a schedule of its own choosing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "objwire/runtime/ref.h"

namespace objwire::io {

class Scheduler;

// Thread-safe.
class Environment {
 public:
  // By default, the operating system's.
  static Environment& Current();
  // Until the handle goes. No node may exist at either moment.
  static Handle Replace(Environment& replacement);

  // At most `max_running` of its tasks run at once.
  virtual std::shared_ptr<Scheduler> MakeScheduler(std::size_t max_running) = 0;
  // Runs `body` on a thread that belongs to no scheduler. Throws std::system_error.
  virtual void StartThread(std::function<void()> body) = 0;
  virtual std::uint64_t RandomBits() = 0;

 protected:
  ~Environment() = default;
};

// Cannot be guessed, and is never 0.
inline std::uint64_t RandomSecret() { return Environment::Current().RandomBits() | 1; }

}  // namespace objwire::io
