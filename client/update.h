// What a watch delivers.
#pragma once

#include <optional>
#include <string>

#include "objwire/runtime/type_of.h"

namespace objwire {

struct Update {
  std::string key{};             // The property, event or topic.
  std::optional<Value> value{};  // Empty only if the update is nothing but a gap.
  bool gap = false;              // Updates before this one may have been lost.
};
OBJWIRE_STRUCT(Update, key, value, gap)

}  // namespace objwire
