// A broker is a node whose root object is a directory. It relays a call as any node does for a
// reference that it has handed on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "objwire/client/node.h"

namespace objwire::broker {

// Serves from construction until it is destroyed, which closes it as Node::Close does.
class Broker {
 public:
  // With no addresses, the user's own Unix socket. Throws as Node::Listen does.
  explicit Broker(const std::vector<std::string>& addresses = {}, NodeOptions options = {});
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  std::vector<std::string> addresses() const;
  NodeStats Stats() const;

 private:
  std::shared_ptr<nodes::Core> core_;
  Handle close_;
};

}  // namespace objwire::broker
