// The calls that a Session sends, and their answers.
#include "objwire/client/session/session.h"

namespace objwire::session {
namespace {

using calls::CallPtr;

// What waits in the backlog is bounded by its senders' own windows, except for the one-way calls
// of senders that have since left. Even so, a peer that is only slow stays below its own limit.
constexpr std::size_t kMostBacklogCalls = std::size_t{1} << 18;
constexpr std::size_t kMostBacklogBytes = std::size_t{256} << 20;

std::uint64_t MillisecondsLeft(const calls::Call& call) {
  if (call.oneway()) return 0;
  // The coarse clock can only make it longer, and the caller keeps its own deadline.
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(call.deadline - io::CoarseNow());
  return std::max<std::int64_t>(left.count(), 1);
}

}  // namespace

bool Session::Start(Import& import, bool gone, CallPtr call, calls::Room room) {
  Outgoing outgoing{.target = &import, .bytes = call->arguments.size()};
  if (!call->arguments.references.empty())
    outgoing.references = ResolveStandIns(call->arguments.references);
  Followup followup;
  Claim claim = ClaimFor(call->arguments.bytes.size());
  const CallPtr written = claim.head != nullptr ? call : CallPtr();
  std::unique_lock lock(lock_);
  const auto unlock = [&] {
    lock.unlock();
    if (claim.head != nullptr) WriteClaimed(claim.tail);
  };
  // A relayed call is not refused ahead of those before it, or a sender that tries again would
  // reorder them. It goes the same way as they did, or waits with them for the connection's end.
  const auto follows_others = [&] {
    return call->origin != nullptr && import.calls_in_flight.load(std::memory_order_relaxed) != 0;
  };
  if (ended() || (((gone && !call->past_gone) || said_goodbye_) && !follows_others()))
      [[unlikely]] {
    Error refusal = end_reason_ != nullptr
                        ? calls::ObjectGone("its connection ended: " + *end_reason_)
                        : calls::ObjectGone();
    unlock();
    call->Reject(std::move(refusal));
    return true;
  }
  if (room == calls::Room::kRequired && !import.has_room()) [[unlikely]] {
    import.turned_away = true;
    unlock();
    return false;
  }
  import.calls_in_flight.store(import.calls_in_flight.load(std::memory_order_relaxed) + 1,
                               std::memory_order_relaxed);
  import.bytes_in_flight += outgoing.bytes;
  outgoing.call = std::move(call);
  const bool large = outgoing.bytes >= kChargeStep;
  CallPtr backlogged;
  if (backlog_.empty() && CanTransmit()) [[likely]] {
    Send(outgoing, followup, &claim);
  } else if (backlog_.size() >= kMostBacklogCalls || backlog_bytes_ >= kMostBacklogBytes) {
    TurnBack(outgoing, Error(Code::kOverloaded, name_ + " has too many calls waiting"), followup);
  } else if (!outgoing.call->MarkSent(*this, kNotYetSent)) {
    TurnBack(outgoing, outgoing.call->InterruptionError(Ran::kNo), followup);
  } else {
    backlogged = outgoing.call;
    backlog_bytes_ += outgoing.bytes;
    backlog_.push_back(std::move(outgoing));
  }
  if (large || backlogged || sent_bytes_ > charged_bytes_) ChargeGrowth();
  unlock();
  if (backlogged) context_->KeepDeadline(std::move(backlogged));
  Complete(followup);
  return true;
}

bool Session::CanTransmit() const {
  return open() && !said_goodbye_ && sent_bytes_ < proto::kMaxBytesInFlight &&
         sent_.size() - free_ids_.size() + calls_in_parts_ < proto::kMaxCallsInFlight;
}

void Session::Send(Outgoing& outgoing, Followup& followup, Claim* claim) {
  if ((parts_ == nullptr && outgoing.bytes <= kLargestWhole) || !QueueInParts(outgoing)) [[likely]]
    return Transmit(outgoing, followup, false, claim);
  followup.write = Urgency::kNow;
  followup.More().timed.push_back(parts_->items.back().outgoing.call);
}

void Session::Transmit(Outgoing& outgoing, Followup& followup, bool in_parts, Claim* claim) {
  calls::Call& call = *outgoing.call;
  if (free_ids_.empty()) {
    free_ids_.push_back(sent_.size());
    sent_.emplace_back();
  }
  const std::uint32_t id = free_ids_.back();
  if (!Fits(outgoing.bytes, outgoing.references.size()) || !call.MarkSent(*this, id)) [[unlikely]] {
    return TurnBack(outgoing,
                    call.interrupted() ? call.InterruptionError(Ran::kNo) : Misfit(outgoing.bytes),
                    followup);
  }
  free_ids_.pop_back();

  const Import& target = *outgoing.target;
  proto::CallFrame frame{
      .id = id,
      .target = target.id,
      .binding = sent_bindings_.NumberFor(call.message(), out_),
      .timeout_ms = MillisecondsLeft(call),
      .chain = call.chain,
      .depth = call.depth,
      .flags = (in_parts ? unsigned{wire::IN_PARTS} : 0U) |
               (target.is_promise ? unsigned{wire::PIPELINED} : 0U) |
               (call.only_if_idempotent ? unsigned{wire::RETRY} : 0U) | call.explain,
      .promise = call.promise ? ++last_promise_ : 0,
      .references =
          outgoing.references.empty() ? std::string_view() : WriteReferences(outgoing.references),
      .arguments = in_parts ? std::string_view() : call.arguments.bytes.view(),
      .caller = context_->rights_of ? call.Caller() : std::string_view()};
  if (call.promise) {
    followup.More().promises.push_back(
        {call.promise, imports_.ProxyFor(*this, frame.promise, true, 0), call.guard});
  }

  WriteFrame(frame, frame.arguments, claim);

  followup.write = call.blocking() ? Urgency::kNow : followup.write.value_or(Urgency::kSoon);
  followup.unwritten = out_.size();
  followup.timer |= NoteDeadline(call.deadline);
  sent_bytes_ += outgoing.bytes;
  sent_[id] = {std::move(outgoing.call), outgoing.target, outgoing.bytes};
}

void Session::TurnBack(Outgoing& outgoing, Error error, Followup& followup) {
  outgoing.call->MarkUnsent();
  Retire(*outgoing.target, outgoing.bytes, followup);
  followup.More().rejected.emplace_back(std::move(outgoing.call), std::move(error));
  followup.More().dropped.push_back(std::move(outgoing.references));
}

void Session::PurgeBacklog(Followup& followup) {
  for (Outgoing& waiting : backlog_) {
    if (!waiting.call->interrupted()) continue;
    backlog_bytes_ -= waiting.bytes;
    TurnBack(waiting, waiting.call->InterruptionError(Ran::kNo), followup);
  }
  std::erase_if(backlog_, [](const Outgoing& waiting) { return !waiting.call; });
  backlog_cancels_ = 0;
}

void Session::Drain(Followup& followup) {
  for (; !backlog_.empty() && CanTransmit(); backlog_.pop_front()) {
    Outgoing& next = backlog_.front();
    backlog_bytes_ -= next.bytes;
    Send(next, followup);
    if (!next.references.empty()) followup.More().dropped.push_back(std::move(next.references));
  }
}

void Session::Retire(Import& target, std::size_t bytes, Followup& followup) {
  const std::uint32_t calls = target.calls_in_flight.load(std::memory_order_relaxed) - 1;
  target.calls_in_flight.store(calls, std::memory_order_relaxed);
  target.bytes_in_flight -= bytes;
  if (target.turned_away && calls <= calls::kWindowCalls / 2 &&
      target.bytes_in_flight <= calls::kWindowBytes / 2) {
    target.turned_away = false;
    followup.room = true;
  }
  if (target.proxies != 0) return;
  imports_.Collect(target, open() ? &out_ : nullptr);
  if (!followup.write) followup.write = Urgency::kWhenever;
}

void Session::OnAnswer(const proto::AnswerFrame& frame) {
  std::optional<Error> error;
  if (!frame.error.empty()) error = proto::FromWire(proto::Parse<wire::Error>(frame.error));
  std::vector<Ref> references;
  CallPtr call;
  Followup followup;
  {
    const std::lock_guard lock(lock_);
    if (frame.id >= sent_.size() || !sent_[frame.id].call)
      throw Error(Code::kProtocolError, "the peer answered a call that was not made");
    if (!frame.references.empty()) ReadReferences(frame.references, references);
    Sent& sent = sent_[frame.id];
    call = std::move(sent.call);
    free_ids_.push_back(frame.id);
    sent_bytes_ -= sent.bytes;
    Retire(*sent.target, sent.bytes, followup);
    if (!backlog_.empty()) Drain(followup);
  }
  call->MarkUnsent();
  if (!guarded_.empty()) RestoreGuards(references);
  if (error) {
    call->Reject(*std::move(error));
  } else if ((frame.flags & wire::IN_PARTS) != 0) [[unlikely]] {
    call->Answer(proto::Buffer(std::move(parts_in_)).view(), references);
  } else {
    call->Answer(frame.result, references);
  }
  calls::Drop(references);
  Complete(followup);
}

CallPtr Session::SentCall(std::uint32_t id) const {
  const std::lock_guard lock(lock_);
  return id < sent_.size() ? sent_[id].call : CallPtr();
}

void Session::Cancel(std::uint32_t id, const calls::Call& call) {
  Followup followup;
  {
    const std::lock_guard lock(lock_);
    if (id == kNotYetSent) {
      if (!backlog_.empty() && 2 * ++backlog_cancels_ >= backlog_.size()) PurgeBacklog(followup);
    } else if (id < sent_.size() && sent_[id].call.get() == &call) {
      wire::Cancel cancel;
      cancel.set_id(id);
      proto::Write(wire::Frame::kCancel, cancel, out_);
      followup.write = Urgency::kNow;
    }
  }
  Complete(followup);
}

}  // namespace objwire::session
