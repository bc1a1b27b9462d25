// What a broker is made of.
#pragma once

#include "objwire/broker/cluster/mesh.h"
#include "objwire/broker/directory/directory.h"
#include "objwire/broker/topics/topics.h"
#include "objwire/client/node/core.h"

namespace objwire::broker {

// Filled in before the broker lets anyone in, and not changed afterwards.
struct Parts {
  std::shared_ptr<nodes::Core> core;
  std::shared_ptr<Mesh> mesh;
  std::shared_ptr<Registry> registry;
  std::shared_ptr<Directory> directory;
  std::shared_ptr<Topics> topics;
  std::function<std::optional<Error>()> etcd_trouble;  // Empty outside a cluster.
  Ref root;
};

}  // namespace objwire::broker
