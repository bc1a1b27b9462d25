// A Description for people.
#pragma once

#include <iosfwd>

#include "objwire/client/description.h"

namespace objwire::cli {

void PrintDescription(const std::string& name, const Description& description, std::ostream& out);

}  // namespace objwire::cli
