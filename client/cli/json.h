// Values as the command line reads and prints them.
//
// What JSON cannot say is an object with one key: {"$bytes": "BASE64"}, {"$float": "NaN"} (or
// "Infinity", "-Infinity"), {"$map": [[key, value], ...]} for keys that are not strings; in input
// only, {"$duration": "20ms"} and {"$time": "2027-01-09T12:00:00Z"}; and in output only,
// {"$object": "description"}.
#pragma once

#include <string>
#include <string_view>

#include "objwire/runtime/type.h"

namespace objwire::cli {

// One command-line argument for a parameter of `type`: JSON, or a bare word where that is not
// ambiguous. Throws kBadArguments.
Value ReadArgument(std::string_view word, const Type& type);

// The two halves of that, for a file. A syntax error gives its line and column.
Value ReadJson(std::string_view text);
Value FitArgument(Value value, const Type& type);

// One line of JSON, with no raw control characters. `type` lets a float print as it was written.
std::string ToJson(const Value& value, const Type& type);

}  // namespace objwire::cli
