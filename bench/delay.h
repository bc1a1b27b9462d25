// A long way between two processes, for the `far` transport.
#pragma once

#include <string>

namespace objwire::bench {

// Prints an address, and passes its TCP connections on to `target`, 25 ms late each way. It puts no
// limit on what is under way, so only objwire's own windows do.
[[noreturn]] void RelayWithDelay(const std::string& target);

}  // namespace objwire::bench
