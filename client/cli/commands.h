// The commands of `objwire`. Each writes its result to `out`, and throws Error.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "objwire/objwire.h"

namespace objwire::cli {

void List(Node& node, std::ostream& out);
void Describe(Node& node, const std::string& name, std::ostream& out);
void Call(Node& node, const std::string& name, const std::string& selector,
          const std::vector<std::string>& words, bool oneway, std::ostream& out);

// Such as "2s", "500ms" or "1.5m"; a bare number is seconds. Throws kMisuse.
Timeout ParseTimeout(const std::string& text);

}  // namespace objwire::cli
