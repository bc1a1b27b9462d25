// Patterns of dotted names, as the policy and topic watches have them.
#pragma once

#include <string_view>

namespace objwire::access {

// Takes the first dotted part off `rest`, which becomes null after the last.
std::string_view TakePart(std::string_view& rest);

// `*` matches one part, and a final `**` the rest. `name` may be a pattern too, all of whose names
// must then match.
bool PatternMatches(std::string_view pattern, std::string_view name);

// Whether some name matches both.
bool PatternsOverlap(std::string_view a, std::string_view b);

}  // namespace objwire::access
