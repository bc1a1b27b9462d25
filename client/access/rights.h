// Who a peer is, and what it may do.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "objwire/proto/wire.pb.h"

namespace objwire::access {

using Action = wire::Rights::Action;

// The name that stands for the broker itself in a policy.
inline constexpr std::string_view kBrokerName = "objwire.broker";

// As a policy file spells it.
std::string ToString(Action action);

// Immutable.
class Rights {
 public:
  explicit Rights(wire::Rights description) : description_(std::move(description)) {}
  // Those of a peer that has not logged in.
  static const std::shared_ptr<const Rights>& None();
  // Those of the node that one connects to, and of the other brokers of a cluster.
  static const std::shared_ptr<const Rights>& OfBroker();

  const std::string& identity() const { return description_.identity(); }
  bool restricted() const { return description_.restricted(); }
  const wire::Rights& description() const { return description_; }

  // `name` may be a topic pattern, all of whose topics must then be granted.
  bool Allows(Action action, std::string_view name, const std::string& selector = {}) const;
  // Throws kDenied, naming what is missing.
  void Require(Action action, std::string_view name, const std::string& selector = {}) const;

  bool AllowsAny(Action action) const;

  // What a node with the rights `reader` is told of these: only the grants that it may have to
  // enforce, which are those on names that it may publish.
  wire::Rights ShownTo(const Rights& reader) const;

  // Whether these are the same identity's, and allow all that `earlier` did.
  bool Covers(const Rights& earlier) const;

 private:
  const wire::Rights description_;
};

using RightsPtr = std::shared_ptr<const Rights>;

}  // namespace objwire::access
