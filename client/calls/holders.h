// Who holds a node's objects.
#pragma once

#include "objwire/client/calls/node_context.h"
#include "objwire/client/inspection.h"

namespace objwire::calls {

// The peers of `node` that hold objects of `owner`, one of its connections; or with null, its own.
// It takes time in proportion to all that the node's peers hold.
std::vector<Holding> HoldersAt(NodeContext& node, const Connection* owner);

// Those that hold the node's own objects, and those that its broker knows of. It blocks.
std::vector<Holding> AllHolders(NodeContext& node);

}  // namespace objwire::calls
