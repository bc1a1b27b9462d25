// The selectors that every object answers for other processes; wire.proto lists them.
#pragma once

namespace objwire::calls {

// Adds them to the root class, once.
void InstallBuiltins();

}  // namespace objwire::calls
