// Which kinds of Value a type gives and takes, and so which alternative of a variant a Value is.
#pragma once

#include "objwire/runtime/type.h"

namespace objwire::internal {

// A set of Value's alternatives, as bits by their index.
using Forms = std::uint16_t;

Forms FormsGivenBy(const Type& type);
// Some value of each of these can be unboxed as `type`.
Forms FormsTakenBy(const Type& type);

// `content` alone, or a Map from the alternative's label to it where another could look the same.
Value BoxAlternative(const Type& variant, const Field& alternative, Value content);

struct Choice {
  const Field& alternative;
  const Value& content;  // Within the Value that was given.
};
// Throws kBadArguments unless exactly one alternative suits it.
Choice ChooseAlternative(const Value& boxed, const Type& variant);

}  // namespace objwire::internal
