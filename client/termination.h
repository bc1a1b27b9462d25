// The end of a program that only serves.
#pragma once

namespace objwire {

// Blocks until the process gets SIGINT or SIGTERM, or has one pending.
void WaitForTermination();

}  // namespace objwire
