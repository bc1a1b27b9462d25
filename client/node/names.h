// What names and topics may be, and what a lookup gives.
#pragma once

#include <string_view>

#include "objwire/runtime/runtime.h"

namespace objwire::nodes {

// These throw kBadArguments. A name is 1 to 255 bytes of UTF-8, with no spaces or control
// characters.
void CheckName(std::string_view name);
// A topic is a name with no empty parts and no `*`.
void CheckTopic(std::string_view topic);
void CheckTopicPattern(std::string_view pattern);

Error NoSuchName(std::string_view name);

// The result of `lookup:`; see wire.proto.
struct LookupResult {
  Ref target;
  std::uint64_t owner = 0;
  bool direct = false;
};
OBJWIRE_STRUCT(LookupResult, target, owner, direct)

}  // namespace objwire::nodes
