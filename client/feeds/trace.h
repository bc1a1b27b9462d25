// A watch of the calls to one selector.
#pragma once

#include "objwire/runtime/imp.h"

namespace objwire::feeds {

// The method of `objwire.trace:sink:`.
Ref StartTrace(Self self, std::string_view name, const Ref& sink);

}  // namespace objwire::feeds
