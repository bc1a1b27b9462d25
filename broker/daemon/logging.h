// objwired's log, on standard error.
#pragma once

#include "objwire/broker/daemon/config.h"

namespace objwire::broker {

// The first call must come before anything is logged.
void SetUpLog(const Config& config);

}  // namespace objwire::broker
