// A Description for people, and as JSON for scripts.
#pragma once

#include <iosfwd>

#include "objwire/client/description.h"

namespace objwire::cli {

void PrintDescription(const std::string& name, const Description& description, std::ostream& out);
Value ToValue(const Description& description);

}  // namespace objwire::cli
