// The broker's root object; wire.proto describes its selectors.
#pragma once

#include "objwire/broker/parts.h"

namespace objwire::broker {

// It is serial, which keeps topics in order.
Ref MakeRoot(const std::weak_ptr<Parts>& parts);
// What a peer needs for each of its selectors.
const calls::Permissions& RootPermissions();

}  // namespace objwire::broker
