// Who holds a node's objects.
#pragma once

#include "objwire/client/inspection.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {

// This node's peers that hold the objects of `owner`, one of its connections; or with null, its
// own.
std::vector<Holding> HoldersAt(const Core& core, const calls::Peer* owner);

// Those that hold this node's own, and those that its broker knows of.
std::vector<Holding> AllHolders(Core& core);

}  // namespace objwire::nodes
