// Turns Ctrl-C into a stop request, so that a call is cancelled rather than left behind.
#pragma once

#include <stop_token>

#include "objwire/runtime/call_scope.h"

namespace objwire::cli {

// Stopped by the next SIGINT or SIGTERM. Each call gives a new one, in place of the last. A second
// signal with no call in between ends the process.
std::stop_source NextInterrupt();
// Whether the latest has been stopped.
bool Interrupted();
// Whether SIGTERM has come, which also ends what goes on after Ctrl-C.
bool Terminated();

// Returns false if the stop came first.
bool Sleep(Timeout time, const std::stop_token& stop);

}  // namespace objwire::cli
