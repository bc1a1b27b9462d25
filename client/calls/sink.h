// The subscriber's end of a Feed: the object that batches of updates are sent to.
#pragma once

#include <functional>

#include "objwire/client/update.h"

namespace objwire::calls {

// It gives `callback` each update in order, and logs what that throws. The callback is the
// subscriber's own work, so the calls that it makes have the default deadline, and do not depend on
// the publisher's connection.
Ref MakeSink(std::function<void(const Update&)> callback);

}  // namespace objwire::calls
