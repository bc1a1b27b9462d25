// Turns names into proxies.
#pragma once

#include <string>
#include <unordered_map>

#include "objwire/client/io/locks.h"
#include "objwire/runtime/ref.h"

namespace objwire::nodes {

class Core;

// Thread-safe.
class Finder {
 public:
  explicit Finder(Core& core) : core_(core) {}

  Ref Lookup(std::string_view name);
  Ref WaitFor(std::string_view name);
  // A proxy for the broker's root that outlives any one connection.
  Ref BrokerRoot();
  void Clear();

 private:
  // As Resolver's, but it waits.
  Ref Resolve(const std::string& name);

  Core& core_;
  io::Mutex mutex_;
  std::unordered_map<std::string, Weak> proxies_ OBJWIRE_GUARDED_BY(mutex_);
  std::size_t prune_at_ OBJWIRE_GUARDED_BY(mutex_) = 64;
  Ref broker_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
