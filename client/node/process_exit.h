// A program may call exit() while it has a node, whose destructor then never runs.
#pragma once

#include <memory>

namespace objwire::nodes {

class Core;

// Has exit() and quick_exit() wait for the node's one-way calls, if it still exists by then.
// Thread-safe.
void FinishOnewayCallsAtExit(const std::shared_ptr<Core>& core);

}  // namespace objwire::nodes
