// The calls that a Session receives, and their answers.
#include "objwire/client/calls/promise_route.h"
#include "objwire/client/session/session.h"

namespace objwire::session {

void Session::OnCall(const proto::CallFrame& frame, Clock::time_point now) {
  if (frame.id >= proto::kMaxCallsInFlight)
    throw Error(Code::kProtocol, "a call's id is out of range");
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
  if (frame.promise != 0) call->promise = calls::PromiseRoute::Make(*context_);

  Ref target;
  bool overloaded = false;
  bool timer = false;
  {
    const std::lock_guard lock(lock_);
    if (frame.id >= received_.size()) received_.resize(frame.id + 1);
    if (received_[frame.id].call) throw Error(Code::kProtocol, "a call's id is in use");
    if (!frame.references.empty()) ReadReferences(frame.references, call->arguments.references);
    if ((frame.flags & wire::PIPELINED) == 0) {
      target = exports_.Find(frame.target);
    } else if (const auto promise = promises_.find(frame.target); promise != promises_.end()) {
      target = promise->second;
    } else {
      throw Error(Code::kProtocol, "a call is pipelined on a promise that is not held");
    }
    if (call->promise && (promises_.size() >= ExportTable::kCapacity ||
                          !promises_.try_emplace(frame.promise, call->promise).second)) {
      throw Error(Code::kProtocol, "the peer reused a promise, or holds too many");
    }
    overloaded = received_bytes_ >= proto::kMaxBytesInFlight;
    received_[frame.id] = {call, call->arguments.size()};
    received_bytes_ += call->arguments.size();
    ++unanswered_;
    ++calls_ever_received_;
    ChargeGrowth();
    timer = NoteDeadline(call->deadline);
  }
  if (timer) WantTimer();

  if (frame.depth > proto::kMaxDepth) {
    call->Reject(calls::TooDeep());
  } else if (overloaded) {
    call->Reject(
        Error(Code::kOverloaded, "this connection's unanswered calls exceed the limit of 128 MiB"));
  } else if (!target) {
    call->Reject(Error(Code::kGone, "the object is gone; it was withdrawn, or its owner has left"));
  } else if (frame.depth == 0 && refusing_.load(std::memory_order_relaxed)) {
    call->Reject(Error(Code::kGone, "the object is gone; its node is closing"));
  } else {
    Dispatch(std::move(target), std::move(call));
    return;
  }
  calls::Drop(std::move(target));
}

void Session::Return(std::uint32_t id, const calls::Call& call, std::string_view result,
                     std::span<const Ref> references, const Error* failure) {
  std::vector<Ref> resolved = references.empty() ? std::vector<Ref>() : ResolveStandIns(references);
  const std::size_t bytes = result.size() + references.size() * proto::kMaxVarintBytes;
  std::optional<Error> refusal;
  calls::CallPtr answered;
  std::unique_lock lock(lock_);
  if (id >= received_.size() || received_[id].call.get() != &call) return;
  if (failure == nullptr && !Fits(bytes, references.size())) [[unlikely]] {
    failure = &refusal.emplace(Misfit(bytes).Within("the result").With(Ran::kMaybe));
  } else if (failure == nullptr && out_.size() + result_bytes_in_parts_ > kMostUnreadBytes)
      [[unlikely]] {
    failure = &refusal.emplace(Code::kOverloaded,
                               "the result was dropped, as the caller has left 256 MiB unread",
                               Ran::kMaybe);
  }
  if (failure == nullptr && result.size() > kLargestWhole) [[unlikely]] {
    QueueInParts(id, result, std::move(resolved));
  } else {
    answered = WriteReturn({.id = id, .result = result}, resolved, failure);
  }
  ChargeGrowth();
  const std::size_t unwritten = out_.size();
  lock.unlock();
  WantWrite(Urgency::kSoon, unwritten);
}

calls::CallPtr Session::WriteReturn(proto::ReturnFrame frame, std::span<const Ref> references,
                                    const Error* failure) {
  if (failure == nullptr) [[likely]] {
    if (!references.empty()) frame.references = WriteReferences(references);
    Write(frame, out_);
    WriteGoneNotices();
  } else {
    ++context_->counters.failures.at(static_cast<std::size_t>(failure->code()));
    const std::string serialized = proto::ToWire(*failure).SerializeAsString();
    Write(proto::ReturnFrame{.id = frame.id, .failure = serialized}, out_);
  }
  received_bytes_ -= received_[frame.id].bytes;
  --unanswered_;
  return std::move(received_[frame.id].call);
}

void Session::ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) {
  wire::Waiting waiting;
  waiting.set_id(id);
  waiting.set_reason(reason);
  {
    const std::lock_guard lock(lock_);
    if (id >= received_.size() || received_[id].call.get() != &call) return;
    proto::Write(wire::Frame::kWaiting, waiting, out_);
  }
  WantWrite(Urgency::kSoon, 0);
}

}  // namespace objwire::session
