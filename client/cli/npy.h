// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "objwire/runtime/array.h"

namespace objwire::cli {

// From a whole file, of any byte order and either layout. Throws kBadArguments.
AnyArray ReadNpy(std::string_view file);
// What comes before the array's bytes in a file.
std::string NpyHeader(const AnyArray& array);

}  // namespace objwire::cli
