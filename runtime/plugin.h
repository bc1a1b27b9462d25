// Classes and categories from a shared library.
#pragma once

#include <string>

namespace objwire {

// Loads a shared library, whose namespace-scope definitions then take effect. It is never
// unloaded. Throws kMisuse if it cannot be loaded, and otherwise its first faulty definition.
void LoadPlugin(const std::string& path);

}  // namespace objwire
