// Workloads with many watches; docs/performance.md describes each.
#pragma once

#include <span>

#include "objwire/bench/trial.h"

namespace objwire::bench {

std::span<const Workload> WatchWorkloads();

// What their helper process does: it publishes many names, and keeps them until it is told to end.
void OwnManyNames(const NodeOptions& options);

}  // namespace objwire::bench
