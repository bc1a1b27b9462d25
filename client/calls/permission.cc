#include "objwire/client/calls/permission.h"

namespace objwire::calls {

Permissions& Permissions::OfBuiltins() {
  static auto* const permissions = new Permissions;
  return *permissions;
}

Permission Permissions::Of(const std::string& selector) const {
  const auto found = by_selector_.find(selector);
  return found != by_selector_.end() ? found->second : Permission{};
}

}  // namespace objwire::calls
