// The broker's root object; wire.proto describes its selectors.
#pragma once

#include "objwire/broker/parts.h"

namespace objwire::broker {

// It forwards each of its selectors to one of its parts; see service.h.
Ref MakeRoot(const std::weak_ptr<Parts>& parts);
// What a peer needs for each of its selectors.
const calls::Permissions& RootPermissions();
// Until the handle goes, it finds no name and introduces nobody.
Handle HoldIntroductions(const Ref& root);

}  // namespace objwire::broker
