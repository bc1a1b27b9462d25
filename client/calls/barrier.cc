#include "objwire/client/calls/barrier.h"

namespace objwire::calls {
namespace {

CallPtr Send(const Ref& proxy, const CallContext& context) {
  CallPtr barrier = MakeBarrier(RouteOf(proxy)->node(), proxy, context);
  Dispatch(proxy, barrier);
  return barrier;
}

}  // namespace

CallPtr MakeBarrier(NodeContext& node, const Ref& target, CallContext context) {
  context.mode = CallMode::kAsync;
  return Call::FromSend(node, WireMessage::Of(*KeyOf(internal::SiteFor<void, "objwire.ping">())),
                        target, context);
}

CallPtr SendBarrier(const Ref& proxy, io::Deadline deadline) {
  return Send(proxy, {.deadline = deadline});
}

CallPtr SendReturningBarrier(const Ref& proxy) {
  return Send(proxy, {.chain = {RouteOf(proxy)->node().barrier_chain()}});
}

bool AwaitQueuedCalls(NodeContext& node, const Ref& object, io::Deadline deadline) {
  if (CallQueue::IsMyTurn(object) || io::Thread::Current().executor_of == &node.scheduler())
    return false;
  const CallPtr barrier = MakeBarrier(node, object, {.deadline = deadline});
  Execution::Begin(barrier, object, Execution::Turn::kAlways);
  const Result<void> passed = Future<void>(barrier).TryGet();
  if (!passed.ok() && passed.error().code() == Code::kDeadline) {
    throw Error(Code::kDeadline,
                "the deadline passed while the calls pipelined on a result waited for their turn",
                Ran::kMaybe);
  }
  return true;
}

}  // namespace objwire::calls
