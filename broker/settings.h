// All that can be said to a broker; docs/broker.md describes each.
#pragma once

#include <string>
#include <vector>

#include "objwire/broker/cluster/etcd_settings.h"
#include "objwire/client/access/gate.h"
#include "objwire/client/options.h"

namespace objwire::broker {

struct Settings {
  std::vector<std::string> listen;            // With none, the user's own Unix socket.
  NodeOptions node;                           // Its token is the one named "default".
  std::map<std::string, std::string> tokens;  // Any others, by name.
  std::vector<std::string> revoked;
  std::optional<std::vector<access::Rule>> policy;
  std::vector<std::string> plugins;
  std::size_t io_threads = 0;  // By default, one for each core that the process may use.
  EtcdSettings etcd;
  // Where other brokers reach this one; by default its first TLS or TCP address.
  std::string advertise;
};

}  // namespace objwire::broker
