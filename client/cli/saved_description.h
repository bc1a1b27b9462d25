// A description as `objwire --json describe` prints it. Users keep these in files, so every later
// release must read what an earlier one wrote.
#pragma once

#include <string>

#include "objwire/client/description.h"

namespace objwire::cli {

Value ToValue(const Description& description);

// Throws kBadArguments, with the place of the fault. A file of 0.1.0 does not say what kind of type
// some names are; those are taken from `other`, if it has them, and otherwise for objects.
Description FromValue(const Value& saved, const Description* other = nullptr);

}  // namespace objwire::cli
