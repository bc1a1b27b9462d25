// Reads the policy; docs/security.md describes it.
#pragma once

#include "objwire/client/access/gate.h"

namespace objwire::broker {

// Both throw kMisuse.
std::vector<access::Rule> ReadPolicy(const std::string& path);
// Returns `text`, which may be a pattern.
std::string CheckedIdentity(const std::string& text);

}  // namespace objwire::broker
