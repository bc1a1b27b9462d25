#include "objwire/client/session/part_queue.h"

#include "objwire/proto/frame.h"

namespace objwire::session {

PartQueue::Order PartQueue::OrderOf(const Outgoing& outgoing) {
  return {outgoing.target->is_promise ? nullptr : outgoing.target, outgoing.call->origin()};
}

bool PartQueue::Blocks(const calls::Call& call, const Import& target) const {
  if (calls() == 0) return false;
  // A promise may turn out to be any object.
  if (target.is_promise) return true;
  // Order is owed only to each sender, so a broker lets one client pass another's large call. In
  // any other node, and for a barrier, calls from different origins can have one sender.
  const bool by_origin =
      call.node().membrane().is_broker() && !call.is_barrier() && !target.has_one_order;
  const auto has_call_to = [&](const Import* import) {
    if (by_origin) return state_->orders.contains({import, call.origin()});
    const auto first = state_->orders.lower_bound({import, nullptr});
    return first != state_->orders.end() && first->first.first == import;
  };
  return has_call_to(&target) || has_call_to(nullptr);
}

void PartQueue::Add(Item item) {
  if (empty()) state_ = std::make_unique<State>();
  if (item.outgoing.target != nullptr) {
    ++state_->orders[OrderOf(item.outgoing)];
    ++state_->calls;
  }
  state_->items.push_back(std::move(item));
}

void PartQueue::WriteParts() {
  if (empty()) return;
  Item& item = state_->items.front();
  const proto::Payload& payload = item.payload();
  for (const std::size_t enough = output_.size() + kPartBytes;
       !item.complete() && output_.size() < enough;) {
    proto::PartFrame part{.first = !std::exchange(item.begun, true)};
    if (item.blocks_written < payload.blocks.size()) {
      const proto::BlockPtr& block = payload.blocks[item.blocks_written];
      item.written = blocks_.WritePart(block, item.written, part);
      if (item.written != block->size()) continue;
      ++item.blocks_written;
      item.written = 0;
      continue;
    }
    if (item.written == 0) part.message_bytes = payload.bytes.size();
    part.data = payload.bytes.view().substr(item.written, kPartBytes);
    item.written += part.data.size();
    // A message that names blocks is rewritten if its call is tried again at an older peer.
    const proto::BlockPtr owner =
        payload.blocks.empty()
            ? proto::Block::Over(part.data, proto::Block::Origin::kOwn,
                                 std::make_shared<calls::CallPtr>(item.outgoing.call))
            : proto::Block::Copy(part.data);
    part.data = owner->view();
    output_.WritePart(part, owner);
  }
}

std::optional<PartQueue::Item> PartQueue::TakeFinished() {
  if (empty()) return std::nullopt;
  Item& first = state_->items.front();
  if (!first.complete() && !first.outgoing.call->interrupted()) return std::nullopt;
  if (first.outgoing.target != nullptr) {
    const auto order = state_->orders.find(OrderOf(first.outgoing));
    if (--order->second == 0) state_->orders.erase(order);
    --state_->calls;
  }
  std::optional<Item> taken = std::move(first);
  state_->items.pop_front();
  if (state_->items.empty()) state_.reset();
  return taken;
}

std::list<PartQueue::Item> PartQueue::TakeAll() {
  return empty() ? std::list<Item>() : std::move(std::exchange(state_, nullptr)->items);
}

}  // namespace objwire::session
