// The workloads of large data, whose names hold a size: frameSIZE, echoSIZE, doublesSIZE,
// streamSIZE, onewaySIZE and pubSIZExN. docs/performance.md describes each.
#pragma once

#include <optional>

#include "objwire/bench/trial.h"

namespace objwire::bench {

// Empty unless `name` is one of them.
std::optional<Workload> BulkWorkload(const std::string& name);
// Those that run by default.
std::vector<std::string> UsualBulkWorkloads();

// The object whose methods they call.
Ref NewBulkService();
// For a process whose role starts with "subscriber".
void Subscribe(const std::string& role, const NodeOptions& options);

}  // namespace objwire::bench
