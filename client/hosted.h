// For a plug-in that `objwired --plugin` runs inside the broker.
//
//   const objwire::Hosted kClock([](objwire::Node& node) {
//     objwire::Define<Clock>("Clock").Method("now", &Clock::Now);
//     return node.Publish("clock", objwire::New<Clock>());
//   });
#pragma once

#include <functional>
#include <vector>

#include "objwire/client/node.h"

namespace objwire {

class Hosted {
 public:
  // `start` gets the broker's own node, and its handle is kept until the broker stops.
  using Start = std::function<Handle(Node&)>;
  explicit Hosted(Start start);

  // Loads a plug-in, and starts each of its Hosted. Throws as LoadPlugin and they do.
  static std::vector<Handle> Load(const std::string& path, Node& node);
};

}  // namespace objwire
