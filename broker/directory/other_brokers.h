// The rest of a cluster, as the directory and the topics see it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "objwire/runtime/ref.h"

namespace objwire::broker {

// Thread-safe.
class OtherBrokers {
 public:
  // Nil unless there is a link to it.
  virtual Ref RootOf(std::uint64_t broker) const = 0;
  virtual std::vector<std::uint64_t> Linked() const = 0;
  // For messages.
  virtual std::string Describe(std::uint64_t broker) const = 0;

 protected:
  ~OtherBrokers() = default;
};

}  // namespace objwire::broker
