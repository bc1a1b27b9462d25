// The selectors that every object answers for other processes; wire.proto lists them.
#pragma once

#include "objwire/runtime/ref.h"

namespace objwire::calls {

class Call;

// Whether `call` asks to watch an event of `object`. Unlike a watch of a property, that runs none
// of the program's code.
bool WatchesEvent(const Call& call, const Ref& object);

// Adds them to the root class, once.
void InstallBuiltins();

}  // namespace objwire::calls
