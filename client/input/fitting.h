// Fits a Value from JSON or Python, which have fewer types, to the Type that it is meant for.
#pragma once

#include "objwire/runtime/type.h"

namespace objwire::input {

// The type of what a list, map, tuple or struct holds at `key`, or at `position` if the key is nil.
// `value` for a member that it lacks.
const Type& MemberType(const Type& type, const Value& key, std::size_t position);
// An optional's item; any other type itself.
const Type& Unwrapped(const Type& type);
// The same, and of a variant the alternative that `value` is, unless that has a label.
const Type& Unwrapped(const Type& type, const Value& value);
// Rounds each double that is meant for a float, which would otherwise be refused as a loss. Throws
// kBadArguments for one that is out of range.
void RoundFloats(Value& value, const Type& declared);
// False if that would change nothing.
bool HasFloat(const Type& type, int depth = 0);

}  // namespace objwire::input
