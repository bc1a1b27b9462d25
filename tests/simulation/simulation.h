// One simulated run: a broker and some nodes, random programs on them, and perhaps faults.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace objwire::simulation {

struct Outcome {
  std::vector<std::string> violations;
  std::string history;
  std::uint64_t digest = 0;  // The same for two runs only if they took the same steps.
  std::uint64_t steps = 0;
  std::uint64_t calls = 0;
  bool reached_shared_memory = false;
};

// No node may exist in the process meanwhile. A run that hangs cannot be unwound, so that prints
// the seed and what was waiting, and aborts.
Outcome Simulate(std::uint64_t seed);

}  // namespace objwire::simulation
