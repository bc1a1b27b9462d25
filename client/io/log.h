// The library logs through the spdlog logger named "objwire". Unless the program has registered
// its own by then, that one writes warnings and errors to standard error.
#pragma once

#include <string_view>

namespace objwire::io {

// Each message is escaped onto one line, and a flood of warnings is thinned.
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);

}  // namespace objwire::io
