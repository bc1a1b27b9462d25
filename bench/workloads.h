// The calls that objwire-bench times; docs/performance.md describes each.
#pragma once

#include <span>

#include "objwire/bench/trial.h"

namespace objwire::bench {

// The object that the server process publishes.
Ref NewService();

// Calls `add:to:`, and checks the sum.
void AddOnce(const Ref& adder, std::int64_t n);

std::span<const Workload> CallWorkloads();

}  // namespace objwire::bench
