// Durations and times as people type them.
#pragma once

#include <optional>
#include <string_view>

#include "objwire/runtime/value.h"

namespace objwire::input {

// Such as "20ms", "1.5s" or "1h30m", or ISO 8601's "PT1M30S". Empty for anything else, or for more
// than int64 nanoseconds.
std::optional<AnyDuration> ParseDuration(std::string_view text);

// ISO 8601 with a zone, such as "2027-01-09T12:00:00Z" or "2027-01-09T13:00:00.5+01:00".
std::optional<AnyTime> ParseInstant(std::string_view text);

// Empty past the range of int64.
std::optional<AnyDuration> FromNanoseconds(long double count);

}  // namespace objwire::input
