#include "objwire/client/session/preamble.h"

#include <algorithm>

namespace objwire::session {

void Preamble::AddGuard(wire::Guarded guard, std::size_t limit) {
  if (guards_.size() * proto::kMaxVarintBytes > limit)
    throw Error(Code::kProtocolError, "the peer guarded more references than a message can hold");
  guards_.push_back(std::move(guard));
}

calls::CallPtr Preamble::MakeCall(const proto::CallFrame& frame, calls::NodeContext& node,
                                  calls::Connection& origin, Clock::time_point now) {
  using std::chrono::milliseconds;
  constexpr std::uint64_t kLongest = milliseconds(Timeout::kLongest).count();
  if (frame.id >= proto::kMaxCallsInFlight)
    throw Error(Code::kProtocolError, "a call's id is out of range");
  calls::CallContext context{
      .mode = frame.timeout_ms == 0 ? calls::CallMode::kOneway : calls::CallMode::kAsync,
      .chain = {frame.chain, static_cast<std::uint32_t>(
                                 std::min<std::uint64_t>(frame.depth, proto::kMaxDepth))}};
  const milliseconds timeout(std::min(frame.timeout_ms, kLongest));
  const bool streaming = (frame.flags & wire::STREAMING) != 0;
  if (frame.timeout_ms != 0 && !streaming) context.deadline = now + timeout;
  calls::CallPtr call =
      calls::Call::FromPeer(node, bindings_.Find(frame.binding), origin.shared_from_this(),
                            frame.id, context, frame.caller);
  call->arguments().bytes.Append(frame.arguments);
  if (streaming && frame.timeout_ms != 0) call->set_patience(timeout);
  if ((frame.flags & wire::MAY_PASS) != 0) call->AllowPassing();
  call->retries().may_have_run = (frame.flags & wire::RETRY) != 0;
  if ((frame.flags & wire::EXPLAIN) != 0) {
    call->set_explain((frame.flags & wire::NAME_CALLERS) != 0 ? calls::Explain::kTimingAndCallers
                                                              : calls::Explain::kTiming);
  }
  if (frame.promise != 0) call->MakePromise();
  return call;
}

}  // namespace objwire::session
