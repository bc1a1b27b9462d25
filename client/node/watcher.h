// The subscriber's end of a watch.
#pragma once

#include <functional>

#include "objwire/client/calls/context.h"
#include "objwire/client/update.h"

namespace objwire::nodes {

Handle WatchObject(calls::Context& context, const Ref& object, std::string key,
                   std::function<void(const Update&)> callback);
Handle WatchTopics(calls::Context& context, const Ref& broker, std::string pattern,
                   std::function<void(const Update&)> callback);

}  // namespace objwire::nodes
