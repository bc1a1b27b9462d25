#include "objwire/client/readers.h"

#include "objwire/client/calls/route.h"
#include "objwire/client/feeds/watchers.h"

namespace objwire {

Readers ReadersOf(const Ref& proxy) { return calls::TargetDestination(proxy).readers(); }

Readers ReadersOf(const Ref& object, std::string_view key) {
  return object ? feeds::Watchers::ReadersOf(object, key) : Readers();
}

Readers ReadersOfResult() {
  const calls::Call* call = calls::Call::Current();
  return call != nullptr && call->origin() != nullptr ? call->origin()->readers() : Readers();
}

}  // namespace objwire
