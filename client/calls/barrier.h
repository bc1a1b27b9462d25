// The barrier: how a node learns that the calls which it sent along one path have all arrived, or
// have been refused, so that later calls can take another path without overtaking them.
//
// A barrier is an `objwire.ping` that wants an answer. It follows the earlier calls and passes none
// of them, and no relay refuses it while one of them could still come back. ORDER in wire.proto has
// the rules, and the race that each of them closes.
#pragma once

#include "objwire/client/calls/route.h"

namespace objwire::calls {

// One that has yet to be dispatched.
CallPtr MakeBarrier(NodeContext& node, const Ref& target, CallContext context);

// Ends once all that was sent to `proxy` earlier has reached its object, or has been refused.
CallPtr SendBarrier(const Ref& proxy, io::Deadline deadline);

// For a proxy whose calls lead back into this node. It ends once all that was sent to `proxy`
// earlier is back here, wherever it goes from there, or else when the connection ends.
CallPtr SendReturningBarrier(const Ref& proxy);
// Whether `call`, which has come from a peer, is one of those. It must then be answered at once.
inline bool IsReturningBarrier(const Call& call) {
  return call.is_barrier() && call.context().chain.secret == call.node().barrier_chain();
}

// Blocks until the calls that have reached `object`, of this process, have had their turn. Throws
// kDeadline. Returns false at once if they are waiting for this very thread.
bool AwaitQueuedCalls(NodeContext& node, const Ref& object, io::Deadline deadline);

}  // namespace objwire::calls
