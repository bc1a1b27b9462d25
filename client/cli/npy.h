// NumPy's .npy files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "objwire/runtime/array.h"

namespace objwire::cli {

// From a whole file, of any byte order and either layout. Throws kBadArguments.
AnyArray ReadNpy(std::string_view file);
// What comes before the array's bytes in a file; or before those of `stacked` such arrays, which
// are then a first dimension. Its length does not depend on their number.
std::string NpyHeader(const AnyArray& array, std::optional<std::size_t> stacked = {});

}  // namespace objwire::cli
