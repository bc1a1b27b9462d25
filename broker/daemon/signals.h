// The signals that objwired acts on. They are caught, and not blocked or ignored, as a process that
// a plug-in starts would inherit either of those.
#pragma once

#include <chrono>
#include <cstdint>

namespace objwire::broker {

enum class Request : std::uint8_t { kNone, kReload, kStop };

void CatchSignals();
// For one thread. kNone if no signal has come within `patience`.
Request AwaitRequest(std::chrono::seconds patience);

}  // namespace objwire::broker
