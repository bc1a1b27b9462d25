// How a Session sends and receives a large payload in parts, so that other frames pass between.
#include "objwire/client/session/session.h"

namespace objwire::session {

bool Session::QueueInParts(Outgoing& outgoing) {
  const Peer* origin = outgoing.call->origin.get();
  const Parts::Order order(origin, outgoing.target->is_promise ? nullptr : outgoing.target);
  if (outgoing.call->arguments.bytes.size() <= kLargestWhole) {
    if (parts_ == nullptr) return false;
    const auto first = parts_->orders.lower_bound({origin, nullptr});
    if (first == parts_->orders.end() || first->first.first != origin) return false;
    if (order.second != nullptr && first->first.second != nullptr &&
        !parts_->orders.contains(order))
      return false;
  }
  if (!Fits(outgoing.bytes, outgoing.references.size()) ||
      !outgoing.call->MarkSent(*this, kNotYetSent))
    return false;
  if (parts_ == nullptr) parts_ = std::make_unique<Parts>();
  ++parts_->orders[order];
  ++calls_in_parts_;
  sent_bytes_ += outgoing.bytes;
  parts_->items.push_back({std::move(outgoing)});
  return true;
}

void Session::QueueInParts(std::uint32_t id, std::string_view result, std::vector<Ref> references) {
  if (parts_ == nullptr) parts_ = std::make_unique<Parts>();
  parts_->items.push_back({{.call = received_[id].call, .references = std::move(references)}, id});
  parts_->items.back().result.Append(result);
  result_bytes_in_parts_ += result.size();
}

bool Session::TakeOutput(proto::Buffer& empty) {
  const std::lock_guard lock(lock_);
  taken_bytes_ = out_.size();
  if (!out_.empty()) {
    out_.swap(empty);
    spoke_ = true;
  }
  if (parts_ == nullptr || said_goodbye_) [[likely]]
    return false;
  const std::string_view payload = parts_->items.front().payload();
  if (payload.size() > kLargestWhole && parts_->written < payload.size()) {
    const std::string_view part = payload.substr(parts_->written, kPartBytes);
    Write(proto::PartFrame{parts_->written == 0, part}, empty);
    parts_->written += part.size();
    spoke_ = true;
  }
  return true;
}

void Session::ContinueParts() {
  Followup followup;
  std::list<Parts::Item> finished;  // Freed outside the lock.
  std::unique_lock lock(lock_);
  while (parts_ != nullptr) {
    Parts::Item& item = parts_->items.front();
    Outgoing& outgoing = item.outgoing;
    const bool large = item.payload().size() > kLargestWhole;
    const bool whole = !large || parts_->written == item.payload().size();
    const bool interrupted = outgoing.call->interrupted().has_value();
    if (!whole && !interrupted) break;

    if (outgoing.target != nullptr) {
      const auto order = parts_->orders.find(
          {outgoing.call->origin.get(), outgoing.target->is_promise ? nullptr : outgoing.target});
      if (--order->second == 0) parts_->orders.erase(order);
      --calls_in_parts_;
      sent_bytes_ -= outgoing.bytes;
      Transmit(outgoing, followup, large);
    } else {
      result_bytes_in_parts_ -= item.result.size();
      if (received_[item.answer_id].call == outgoing.call) {
        const Error error =
            whole ? Misfit(0).With(Ran::kMaybe) : outgoing.call->InterruptionError(Ran::kMaybe);
        const bool fails = !whole || !Fits(0, outgoing.references.size());
        followup.More().answered.push_back(WriteAnswer(
            item.answer_id, {}, wire::IN_PARTS, outgoing.references, fails ? &error : nullptr));
      }
    }
    // So that the peer lets go of any pieces that no frame has taken.
    if (std::exchange(parts_->written, 0) != 0 && interrupted)
      Write(proto::PartFrame{.first = true}, out_);
    finished.splice(finished.end(), parts_->items, parts_->items.begin());
    if (parts_->items.empty()) parts_.reset();
  }
  Drain(followup);
  lock.unlock();
  followup.write.reset();  // The caller is the writer.
  Complete(followup);
  for (Parts::Item& item : finished) calls::Drop(item.outgoing.references);
}

void Session::OnPart(const proto::PartFrame& frame) {
  if (frame.first) parts_in_ = {};
  if (const std::size_t limit = context_->options().max_message_bytes;
      parts_in_.size() + frame.data.size() > limit) {
    throw Error(Code::kProtocolError, "a payload's parts are longer than the limit of " +
                                          std::to_string(limit) + " bytes");
  }
  parts_in_.Append(frame.data);
}

}  // namespace objwire::session
