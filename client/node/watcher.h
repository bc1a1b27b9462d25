// The subscriber's end of a watch.
#pragma once

#include <functional>

#include "objwire/client/calls/node_context.h"
#include "objwire/client/update.h"

namespace objwire::nodes {

Handle WatchObject(calls::NodeContext& context, const Ref& object, std::string key,
                   std::function<void(const Update&)> callback);
Handle WatchTopics(calls::NodeContext& context, const Ref& broker, std::string pattern,
                   std::function<void(const Update&)> callback);

}  // namespace objwire::nodes
