#include "objwire/client/queue.h"

#include "objwire/client/calls/route.h"
#include "objwire/client/calls/turn.h"

namespace objwire {
namespace {

calls::Turn& TurnOf(const Ref& object) {
  if (!object || calls::RouteOf(object) != nullptr)
    throw Error(Code::kMisuse, "only an object of this process has a queue here");
  return calls::Turn::Of(object);
}

}  // namespace

Handle JoinQueue(const Ref& object) {
  calls::Turn& turn = TurnOf(object);
  if (turn.holder() == &io::Thread::Current()) return {};
  turn.Join();
  return Handle([&turn, object] { static_cast<void>(turn.Leave(nullptr)); });
}

void ShareQueue(const Ref& child, const Ref& parent) {
  if (child) TurnOf(parent).Share(child);
}

}  // namespace objwire
