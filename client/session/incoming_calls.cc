#include "objwire/client/session/incoming_calls.h"

namespace objwire::session {

using calls::CallPtr;

void IncomingCalls::Add(std::uint32_t id, calls::Call& call) {
  if (id >= slots_.size()) slots_.resize(id + 1);
  if (slots_[id].call) throw Error(Code::kProtocolError, "a call's id is in use");
  const proto::Payload& arguments = call.arguments();
  slots_[id] = {
      call.ShareWhileNew(), Charge(payloads_, arguments.size()),
      Charge(memory_, sizeof(calls::Call) + arguments.bytes.capacity() + arguments.block_bytes() +
                          arguments.references.capacity() * sizeof(Ref))};
  ++unanswered_;
  awaits_ += call.message().is_await() ? 1 : 0;
  ++ever_received_;
}

CallPtr IncomingCalls::Remove(std::uint32_t id) {
  --unanswered_;
  awaits_ -= slots_[id].call->message().is_await() ? 1 : 0;
  return std::exchange(slots_[id], {}).call;
}

CallPtr IncomingCalls::Answer(std::uint32_t id, std::string_view result,
                              std::vector<Ref>& references) {
  calls::Call& call = *slots_[id].call;
  const proto::Payload& payload = call.result_payload();
  const std::size_t bytes =
      result.size() + payload.block_bytes() + references.size() * proto::kMaxVarintBytes;
  if (!references_.Fits(bytes, references.size())) [[unlikely]]
    return Fail(id, references_.Misfit(bytes).Within("the result").With(Ran::kMaybe));
  if (output_.size() + large_result_bytes() > kMostUnreadBytes) [[unlikely]] {
    return Fail(id, {Code::kOverloaded,
                     "the result was dropped, as the caller has left 256 MiB unread", Ran::kMaybe});
  }
  if (parts_.IsLarge(payload)) [[unlikely]] {
    call.KeepResult(result);
    parts_.Add({{.call = slots_[id].call,
                 .references = std::move(references),
                 .charge = Charge(large_results_, bytes)},
                id});
    return {};
  }
  proto::AnswerFrame frame{.id = id, .result = result, .flags = parts_.WriteAhead(payload, false)};
  references_.WriteFrame(frame, references);
  return Remove(id);
}

CallPtr IncomingCalls::Fail(std::uint32_t id, const Error& error) {
  ++counters_.errors.at(static_cast<std::size_t>(error.code()));
  const std::string serialized = proto::ToWire(error).SerializeAsString();
  Write(proto::AnswerFrame{.id = id, .error = serialized}, output_.frames());
  return Remove(id);
}

void IncomingCalls::Finish(PartQueue::Item& item, Followup& followup) {
  const std::uint32_t id = item.answer_id;
  const Outgoing& result = item.outgoing;
  if (!Has(id, *result.call)) {
    // It was answered with an error meanwhile.
  } else if (!item.complete()) {
    followup.Drop(Fail(id, result.call->InterruptionError(Ran::kMaybe)));
  } else if (!references_.Fits(0, result.references.size())) {
    followup.Drop(Fail(id, references_.Misfit(0).With(Ran::kMaybe)));
  } else {
    proto::AnswerFrame frame{.id = id, .flags = parts_.WriteAhead(item.payload(), true)};
    references_.WriteFrame(frame, result.references);
    followup.Drop(Remove(id));
  }
  Drop(item, followup);
}

void IncomingCalls::Drop(PartQueue::Item& item, Followup& followup) {
  item.outgoing.charge = {};
  followup.Drop(std::move(item.outgoing.call));
  followup.Drop(std::move(item.outgoing.references));
}

void IncomingCalls::End(std::list<PartQueue::Item>& in_parts, Followup& followup) {
  for (PartQueue::Item& item : in_parts) {
    if (item.outgoing.target != nullptr) continue;
    if (Has(item.answer_id, *item.outgoing.call)) followup.Drop(Remove(item.answer_id));
    Drop(item, followup);
  }
  for (std::uint32_t id = 0; id < slots_.size(); ++id) {
    if (slots_[id].call && !slots_[id].call->oneway()) followup.Cancel(Remove(id));
  }
  if (unanswered_ == 0) slots_ = std::vector<Slot>();
}

}  // namespace objwire::session
