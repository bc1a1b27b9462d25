// The root object of a node that is no broker; wire.proto describes its selectors.
#pragma once

#include "objwire/client/calls/permission.h"

namespace objwire::nodes {

class Core;

Ref MakeRoot(Core& core);
const calls::Permissions& RootPermissions();

}  // namespace objwire::nodes
