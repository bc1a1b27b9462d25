// The calls that a Session receives, and their answers.
#include "objwire/client/calls/promise_route.h"
#include "objwire/client/session/session.h"

namespace objwire::session {
void Session::OnCall(const proto::CallFrame& frame, Clock::time_point now) {
  if (frame.id >= proto::kMaxCallsInFlight)
    throw Error(Code::kProtocolError, "a call's id is out of range");
  calls::CallPtr call = calls::Call::FromPeer(*context_, received_bindings_.Find(frame.binding),
                                              shared_from_this(), frame.id);
  if ((frame.flags & wire::IN_PARTS) != 0) [[unlikely]] {
    call->arguments.bytes = std::move(parts_in_);
  } else {
    call->arguments.bytes.Append(frame.arguments);
  }
  if (!frame.caller.empty() && trusted()) call->relayed_for = frame.caller;
  constexpr std::uint64_t kLongest = std::chrono::milliseconds(Timeout::kLongest).count();
  call->deadline = frame.timeout_ms == 0
                       ? CallScope::kNoDeadline
                       : now + std::chrono::milliseconds(std::min(frame.timeout_ms, kLongest));
  call->chain = frame.chain;
  call->depth = std::min<std::uint64_t>(frame.depth, proto::kMaxDepth);
  call->only_if_idempotent = (frame.flags & wire::RETRY) != 0;
  call->explain = frame.flags & (wire::EXPLAIN | wire::NAME_CALLERS);
  if (frame.promise != 0) call->promise = calls::PromiseRoute::Make(*context_);

  Ref target;
  bool overloaded = false;
  bool timer = false;
  {
    const std::lock_guard lock(lock_);
    if (frame.id >= received_.size()) received_.resize(frame.id + 1);
    if (received_[frame.id].call) throw Error(Code::kProtocolError, "a call's id is in use");
    if (!frame.references.empty()) ReadReferences(frame.references, call->arguments.references);
    if ((frame.flags & wire::PIPELINED) == 0) {
      target = exports_.Find(frame.target);
    } else if (const auto promise = promises_.find(frame.target); promise != promises_.end()) {
      target = promise->second;
    } else {
      throw Error(Code::kProtocolError, "a call is pipelined on a promise that is not held");
    }
    if (call->promise && (promises_.size() >= ExportTable::kCapacity ||
                          !promises_.try_emplace(frame.promise, call->promise).second)) {
      throw Error(Code::kProtocolError, "the peer reused a promise, or holds too many");
    }
    overloaded = received_bytes_ >= proto::kMaxBytesInFlight;
    const std::size_t memory = sizeof(calls::Call) + call->arguments.bytes.capacity() +
                               call->arguments.references.capacity() * sizeof(Ref);
    received_[frame.id] = {call->ShareWhileNew(),
                           static_cast<std::uint32_t>(call->arguments.size()),
                           static_cast<std::uint32_t>(memory)};
    received_memory_ += received_[frame.id].memory;
    received_bytes_ += call->arguments.size();
    ++(++unanswered_ > kMostModestCalls ? flooding_calls_ : modest_calls_);
    ++calls_ever_received_;
    ChargeGrowth();
    timer = NoteDeadline(call->deadline);
  }
  if (timer) WantTimer();
  if (!guarded_.empty()) RestoreGuards(call->arguments.references);

  if (frame.depth > proto::kMaxDepth) {
    call->Reject(calls::TooDeep());
  } else if (overloaded) {
    call->Reject(
        Error(Code::kOverloaded, "this connection's unanswered calls exceed the limit of 128 MiB"));
  } else if (!target) {
    call->Reject(calls::ObjectGone());
  } else if (frame.depth == 0 && refusing_.load(std::memory_order_relaxed) &&
             !(call->message().name() == "objwire.ping" && calls::Relays(target))) {
    // A ping is still relayed: its sender uses it to wait for the refusals of earlier calls.
    call->Reject(calls::ObjectGone("its node is closing"));
  } else {
    Dispatch(std::move(target), std::move(call));
    return;
  }
  calls::Drop(std::move(target));
}

void Session::Answer(std::uint32_t id, const calls::Call& call, std::string_view result,
                     std::span<const Ref> references, const Error* error) {
  std::vector<Ref> resolved = references.empty() ? std::vector<Ref>() : ResolveStandIns(references);
  const std::size_t bytes = result.size() + references.size() * proto::kMaxVarintBytes;
  std::optional<Error> refusal;
  calls::CallPtr answered;
  Claim claim = ClaimFor(result.size());
  std::unique_lock lock(lock_);
  const auto unlock = [&] {
    lock.unlock();
    if (claim.head != nullptr) WriteClaimed(claim.tail);
  };
  if (orphans_ != 0 && call.oneway()) [[unlikely]] {
    if (--orphans_ == 0) Charge(0);
  }
  if (id >= received_.size() || received_[id].call.get() != &call) return unlock();
  if (error == nullptr && !Fits(bytes, references.size())) [[unlikely]] {
    error = &refusal.emplace(Misfit(bytes).Within("the result").With(Ran::kMaybe));
  } else if (error == nullptr && out_.size() + result_bytes_in_parts_ > kMostUnreadBytes)
      [[unlikely]] {
    error = &refusal.emplace(Code::kOverloaded,
                             "the result was dropped, as the caller has left 256 MiB unread",
                             Ran::kMaybe);
  }
  if (error == nullptr && result.size() > kLargestWhole) [[unlikely]] {
    QueueInParts(id, result, std::move(resolved));
  } else {
    answered = WriteAnswer(id, result, 0, resolved, error, &claim);
  }
  ChargeGrowth();
  const std::size_t unwritten = out_.size();
  const bool last = unanswered_ == 0;  // No other answer is coming to share the write.
  unlock();
  WantWrite(last ? Urgency::kNow : Urgency::kSoon, unwritten);
}

calls::CallPtr Session::WriteAnswer(std::uint32_t id, std::string_view result, std::uint32_t flags,
                                    std::span<const Ref> references, const Error* error,
                                    Claim* claim) {
  if (error == nullptr) [[likely]] {
    WriteFrame(
        proto::AnswerFrame{id,
                           references.empty() ? std::string_view() : WriteReferences(references),
                           {},
                           result,
                           flags},
        result, claim);
  } else {
    ++context_->counters.errors.at(static_cast<std::size_t>(error->code()));
    const std::string serialized = proto::ToWire(*error).SerializeAsString();
    Write(proto::AnswerFrame{.id = id, .error = serialized}, out_);
  }
  received_bytes_ -= received_[id].bytes;
  received_memory_ -= received_[id].memory;
  --unanswered_;
  return std::move(received_[id].call);
}

void Session::ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) {
  wire::Waiting waiting;
  waiting.set_id(id);
  waiting.set_reason(reason);
  SendAbout(id, call, wire::Frame::kWaiting, waiting);
}

void Session::ReportTiming(std::uint32_t id, const calls::Call& call, wire::Timing timing) {
  timing.set_id(id);
  SendAbout(id, call, wire::Frame::kTiming, timing);
}

void Session::SendAbout(std::uint32_t id, const calls::Call& call, proto::FrameKind kind,
                        const google::protobuf::MessageLite& body) {
  {
    const std::lock_guard lock(lock_);
    if (id >= received_.size() || received_[id].call.get() != &call) return;
    proto::Write(kind, body, out_);
  }
  WantWrite(Urgency::kSoon, 0);
}

}  // namespace objwire::session
