#include "objwire/client/queue.h"

#include "objwire/client/calls/call_queue.h"
#include "objwire/client/calls/route.h"

namespace objwire {
namespace {

calls::CallQueue& QueueOf(const Ref& object) {
  if (!object || calls::RouteOf(object) != nullptr)
    throw Error(Code::kMisuse, "only an object of this process has a queue here");
  return calls::CallQueue::Of(object);
}

}  // namespace

Handle JoinQueue(const Ref& object) {
  calls::CallQueue& queue = QueueOf(object);
  if (queue.holder() == &calls::CallingThread::Current()) return {};
  queue.Join();
  return Handle([&queue, object] { static_cast<void>(queue.Leave(nullptr)); });
}

void ShareQueue(const Ref& child, const Ref& parent) {
  if (child) QueueOf(parent).Share(child);
}

}  // namespace objwire
