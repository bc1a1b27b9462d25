// The commands of `objwire`. Each writes its result to `out`, and throws Error.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "objwire/objwire.h"

namespace objwire::cli {

void List(Node& node, std::ostream& out);
void Peers(Node& node, std::ostream& out);
void Cluster(Node& node, std::ostream& out);
void Describe(Node& node, const std::string& name, std::ostream& out);
void Call(Node& node, const std::string& name, const std::string& selector,
          const std::vector<std::string>& words, bool oneway, std::ostream& out);

}  // namespace objwire::cli
