// The root object of a node that is no broker; wire.proto describes its selectors.
#pragma once

#include "objwire/runtime/ref.h"

namespace objwire::nodes {

class Core;

Ref MakeRoot(Core& core);

}  // namespace objwire::nodes
