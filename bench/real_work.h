// Workloads whose methods take time or return much, and whose nodes have other work to do
// meanwhile; docs/performance.md describes each.
#pragma once

#include <span>

#include "objwire/bench/trial.h"

namespace objwire::bench {

// The object whose methods they call, in the server's process.
Ref NewWorker(bool concurrent);

std::span<const Workload> RealWorkloads();

}  // namespace objwire::bench
