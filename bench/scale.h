// Workloads with many clients or names; docs/performance.md describes each.
#pragma once

#include <span>

#include "objwire/bench/trial.h"

namespace objwire::bench {

std::span<const Workload> ScaleWorkloads();

// What the helper processes of these workloads do, until they are told to end.
void Help(const std::string& role, const NodeOptions& options);

}  // namespace objwire::bench
