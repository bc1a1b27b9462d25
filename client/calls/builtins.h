// The selectors that every object answers for other processes; wire.proto lists them.
#pragma once

#include "objwire/runtime/members.h"

namespace objwire::calls {

class Call;

// A property that a peer may not read is one that it cannot tell from an absent one.
std::optional<Property> ExportedProperty(const Ref& object, std::string_view name);
Error NotExported(const Ref& object, std::string_view what, std::string_view name);

// Whether `call` asks to watch an event of `object`. Unlike a watch of a property, that runs none
// of the program's code.
bool WatchesEvent(const Call& call, const Ref& object);

// Adds them to the root class, once. Those that start a watch are added by client/feeds.
void InstallBuiltins();

}  // namespace objwire::calls
