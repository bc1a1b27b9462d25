// Keeps a watch going, across restarts of whatever it watches.
#pragma once

#include "objwire/client/calls/node_context.h"
#include "objwire/client/update.h"

namespace objwire::nodes {

Handle WatchObject(calls::NodeContext& context, const Ref& object, std::string key,
                   internal::UpdateCallback callback, Delivery delivery);
Handle WatchTopics(calls::NodeContext& context, const Ref& broker, std::string pattern,
                   internal::UpdateCallback callback, Delivery delivery);

}  // namespace objwire::nodes
