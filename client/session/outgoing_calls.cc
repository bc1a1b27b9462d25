#include "objwire/client/session/outgoing_calls.h"

#include <algorithm>

namespace objwire::session {
namespace {

using calls::Call;
using calls::CallPtr;
using calls::Connection;
using std::chrono::milliseconds;

std::uint64_t MillisecondsLeft(const Call& call) {
  if (call.oneway()) return 0;
  if (!call.deadline()) {
    const auto patience = call.patience().value_or(Timeout::kLongest);
    return std::max<std::int64_t>(std::chrono::ceil<milliseconds>(patience).count(), 1);
  }
  // The coarse clock can only make it longer, and the caller keeps its own deadline.
  const auto left = std::chrono::ceil<milliseconds>(*call.deadline() - io::CoarseNow());
  return std::max<std::int64_t>(left.count(), 1);
}

std::uint64_t FlagsOf(Call& call, const Import& target) {
  std::uint64_t flags = 0;
  if (!call.deadline() && call.patience()) flags |= wire::STREAMING;
  if (call.may_pass()) flags |= wire::MAY_PASS;
  if (target.is_promise) flags |= wire::PIPELINED;
  if (call.retries().may_have_run) flags |= wire::RETRY;
  if (call.explain() != calls::Explain::kNothing) flags |= wire::EXPLAIN;
  if (call.explain() == calls::Explain::kTimingAndCallers) flags |= wire::NAME_CALLERS;
  return flags;
}

// This node's own waits for absent names must not fill the window of its broker's root. Such a call
// holds its proxy, and so its import.
bool IsInWindow(const Call& call, const Import& target) {
  return !call.message().is_await() || target.id != ExportTable::kRootId ||
         call.origin() != nullptr;
}

bool IsUnawaited(const Call& call) {
  return call.context().mode != calls::CallMode::kBlocking && !call.message().is_await();
}

}  // namespace

void OutgoingCalls::Open(Followup& followup) {
  open_ = true;
  SendBacklog(followup);
}

bool OutgoingCalls::HoldBehind(const Call& probe) {
  if (!PeerTakesMore()) return false;
  probe_ = &probe;
  return true;
}

bool OutgoingCalls::PeerTakesMore() const {
  return open_ && probe_ == nullptr && in_flight_.bytes() < proto::kMaxBytesInFlight &&
         sent_.size() - free_ids_.size() + parts_.calls() < proto::kMaxCallsInFlight;
}

void OutgoingCalls::Start(Import& target, CallPtr call, std::vector<Ref>& references,
                          Followup& followup) {
  const std::size_t bytes = call->arguments().size();
  if (call->message().is_get() && call->origin() == nullptr && target.unawaited_calls == 0)
      [[unlikely]]
    call->AllowPassing();
  if (IsUnawaited(*call)) ++target.unawaited_calls;
  if (IsInWindow(*call, target)) target.AddCall(bytes);
  const bool is_probe = call.get() == probe_ && open_;
  Outgoing outgoing{std::move(call), &target, bytes, std::move(references)};
  if (backlog_.empty() && PeerTakesMore()) [[likely]] {
    Send(outgoing, followup);
  } else if (is_probe) {
    Write(outgoing, followup, false);
    followup.WantWrite(Urgency::kNow);
  } else {
    AddToBacklog(outgoing, followup);
  }
  references = std::move(outgoing.references);  // For the caller to drop.
}

void OutgoingCalls::AddToBacklog(Outgoing& outgoing, Followup& followup) {
  Call& call = *outgoing.call;
  const bool full = backlog_.size() >= kMostBacklogCalls || backlog_bytes() >= kMostBacklogBytes;
  if (full && !call.is_barrier()) {
    return Refuse(outgoing,
                  Error(Code::kOverloaded, connection_.name() + " has too many calls waiting"),
                  followup);
  }
  if (!call.MarkSent(connection_, Connection::kNotYetSent))
    return Refuse(outgoing, call.InterruptionError(Ran::kNo), followup);
  followup.KeepDeadline(outgoing.call);
  outgoing.charge = Charge(backlog_bytes_, outgoing.bytes);
  backlog_.push_back(std::move(outgoing));
}

void OutgoingCalls::SendBacklog(Followup& followup) {
  for (; !backlog_.empty() && PeerTakesMore(); backlog_.pop_front()) {
    Send(backlog_.front(), followup);
    followup.Drop(std::move(backlog_.front().references));
  }
}

void OutgoingCalls::Send(Outgoing& outgoing, Followup& followup) {
  Call& call = *outgoing.call;
  const bool in_parts = parts_.IsLarge(call.arguments());
  const bool waits = in_parts || (!parts_.empty() && parts_.Blocks(call, *outgoing.target));
  // Write refuses a call that does not fit, or has been interrupted.
  if (!waits || !references_.Fits(outgoing.bytes, outgoing.references.size()) ||
      !call.MarkSent(connection_, Connection::kNotYetSent)) [[likely]] {
    return Write(outgoing, followup, false);
  }
  followup.WantWrite(Urgency::kNow);
  followup.KeepDeadline(outgoing.call);
  outgoing.charge = Charge(in_flight_, outgoing.bytes);
  parts_.Add({.outgoing = std::move(outgoing), .in_parts = in_parts});
}

void OutgoingCalls::Finish(PartQueue::Item& item, Followup& followup) {
  Write(item.outgoing, followup, item.in_parts);
  item.outgoing.charge = {};
  followup.Drop(std::move(item.outgoing.references));
}

void OutgoingCalls::Write(Outgoing& outgoing, Followup& followup, bool in_parts) {
  Call& call = *outgoing.call;
  if (free_ids_.empty()) {
    free_ids_.push_back(sent_.size());
    sent_.emplace_back();
  }
  const std::uint32_t id = free_ids_.back();
  if (!references_.Fits(outgoing.bytes, outgoing.references.size()) ||
      !call.MarkSent(connection_, id)) [[unlikely]] {
    return Refuse(
        outgoing,
        call.interrupted() ? call.InterruptionError(Ran::kNo) : references_.Misfit(outgoing.bytes),
        followup);
  }
  free_ids_.pop_back();

  const calls::CallContext& context = call.context();
  proto::CallFrame frame{
      .id = id,
      .target = outgoing.target->id,
      .binding = bindings_.NumberFor(call.message(), output_.frames()),
      .timeout_ms = MillisecondsLeft(call),
      .chain = context.chain.secret,
      .depth = context.chain.depth,
      .flags = FlagsOf(call, *outgoing.target) | parts_.WriteAhead(call.arguments(), in_parts),
      .arguments = in_parts ? std::string_view() : call.arguments().bytes.view()};
  if (context.caller && call.node().membrane().is_broker()) frame.caller = *context.caller;
  if (call.promise()) {
    auto [number, remote] = references_.NewPromise();
    frame.promise = number;
    followup.BindPromise(call, call.passage(), std::move(remote));
  }
  references_.WriteFrame(frame, outgoing.references);

  followup.WantWrite(context.mode == calls::CallMode::kBlocking ? Urgency::kNow
                     : call.oneway()                            ? Urgency::kSoon
                                                                : Urgency::kAwaited);
  followup.NoteDeadline(call.deadline());
  sent_[id] = {std::move(outgoing.call), outgoing.target, outgoing.bytes,
               Charge(in_flight_, outgoing.bytes)};
}

void OutgoingCalls::OnEnded(const Call& call, Import& target, std::size_t bytes,
                            Followup& followup) {
  if (&call == probe_) probe_ = nullptr;
  if (IsUnawaited(call)) --target.unawaited_calls;
  if (IsInWindow(call, target)) references_.OnCallEnded(target, bytes, followup);
}

void OutgoingCalls::Refuse(Outgoing& outgoing, Error error, Followup& followup) {
  outgoing.call->MarkUnsent();
  outgoing.charge = {};
  OnEnded(*outgoing.call, *outgoing.target, outgoing.bytes, followup);
  followup.Reject(std::move(outgoing.call), std::move(error));
  followup.Drop(std::move(outgoing.references));
}

CallPtr OutgoingCalls::TakeAnswered(std::uint64_t id, Followup& followup) {
  if (id >= sent_.size() || !sent_[id].call)
    throw Error(Code::kProtocolError, "the peer answered a call that was not made");
  Sent& sent = sent_[id];
  CallPtr call = std::move(sent.call);
  sent.charge = {};
  free_ids_.push_back(id);
  OnEnded(*call, *sent.target, sent.bytes, followup);
  if (!backlog_.empty()) SendBacklog(followup);
  return call;
}

void OutgoingCalls::Cancel(std::uint32_t id, const Call& call, Followup& followup) {
  if (id == Connection::kNotYetSent) {
    // Only once half may be dead, so that cancelling them all takes linear time.
    if (!backlog_.empty() && std::size_t{2} * ++backlog_cancels_ >= backlog_.size())
      PurgeBacklog(followup);
  } else if (id < sent_.size() && sent_[id].call.get() == &call) {
    wire::Cancel cancel;
    cancel.set_id(id);
    proto::Write(wire::Frame::kCancel, cancel, output_.frames());
    followup.WantWrite(Urgency::kNow);
  }
}

void OutgoingCalls::PurgeBacklog(Followup& followup) {
  for (Outgoing& waiting : backlog_) {
    if (waiting.call->interrupted())
      Refuse(waiting, waiting.call->InterruptionError(Ran::kNo), followup);
  }
  std::erase_if(backlog_, [](const Outgoing& waiting) { return !waiting.call; });
  backlog_cancels_ = 0;
}

void OutgoingCalls::End(const std::string& reason, std::list<PartQueue::Item>& in_parts,
                        Followup& followup) {
  open_ = false;
  const std::string ended = "the connection to " + connection_.name() + " ended: " + reason;
  std::vector<Sent> sent = std::exchange(sent_, {});
  std::erase_if(sent, [](const Sent& slot) { return !slot.call; });
  // Ids are reused, so they are in no order. A barrier must end after the calls before it.
  std::ranges::stable_partition(sent, [](const Sent& slot) { return !slot.call->is_barrier(); });
  for (Sent& slot : sent) {
    slot.call->MarkUnsent();
    OnEnded(*slot.call, *slot.target, slot.bytes, followup);
    followup.Reject(std::move(slot.call),
                    Error(Code::kPeerLost, ended + "; the method may have run", Ran::kMaybe));
  }
  for (PartQueue::Item& item : in_parts) {
    if (item.outgoing.target != nullptr) Refuse(item.outgoing, {Code::kGone, ended}, followup);
  }
  for (Outgoing& waiting : std::exchange(backlog_, {}))
    Refuse(waiting, {Code::kGone, ended}, followup);
  free_ids_ = {};
  bindings_ = {};
  followup.NoteWindowOpened();
}

}  // namespace objwire::session
