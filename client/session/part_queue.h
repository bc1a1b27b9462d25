// Large payloads on their way out. Each leaves in parts, so that heartbeats and other calls can
// pass between them. The calls that must not pass one of them wait here too.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "objwire/client/session/block_sender.h"
#include "objwire/client/session/budget.h"
#include "objwire/client/session/import_table.h"

namespace objwire::session {

// A call or a result that has not been written yet.
struct Outgoing {
  calls::CallPtr call;
  Import* target = nullptr;     // Null for a result.
  std::size_t bytes = 0;        // What counts against the limits.
  std::vector<Ref> references;  // After Membrane::Leaving.
  Charge charge;
};

// Its session's lock guards it.
class PartQueue {
 public:
  struct Item {
    Outgoing outgoing;
    std::uint32_t answer_id = 0;  // For a result: the id of its call.
    bool in_parts = true;         // If not, it only waits for its turn.
    bool begun = false;
    std::size_t blocks_written = 0;
    std::size_t written = 0;  // Of the next block, or after the last of the message.

    const proto::Payload& payload() const {
      return outgoing.target != nullptr ? outgoing.call->arguments()
                                        : outgoing.call->result_payload();
    }
    // Whether its own frame can follow now. If not, it was given up on the way.
    bool complete() const {
      return !in_parts ||
             (blocks_written == payload().blocks.size() && written == payload().bytes.size());
    }
  };

  PartQueue(Output& output, BlockSender& blocks) : output_(output), blocks_(blocks) {}

  static bool IsLarge(std::size_t bytes_to_write) { return bytes_to_write > 4 * kPartBytes; }
  bool IsLarge(const proto::Payload& payload) const {
    return IsLarge(payload.blocks.empty() ? payload.bytes.size() : blocks_.BytesToWrite(payload));
  }
  // Just before a payload's own frame: writes its blocks, unless they have gone in parts. Returns
  // the flags for that frame.
  std::uint64_t WriteAhead(const proto::Payload& payload, bool in_parts) {
    if (!in_parts && !payload.blocks.empty()) [[unlikely]]
      blocks_.WritePrompt(payload);
    return (in_parts ? wire::IN_PARTS : wire::NO_FLAG) |
           (payload.has_new_kinds ? wire::NEW_KINDS : wire::NO_FLAG);
  }

  bool empty() const { return state_ == nullptr; }
  std::size_t calls() const { return empty() ? 0 : state_->calls; }
  // Whether a call that is written now would overtake one that it must stay behind.
  bool Blocks(const calls::Call& call, const Import& target) const;

  void Add(Item item);
  // Writes the next Part frames, if any are due.
  void WriteParts();
  // Takes the first item, if it is complete or its call has been interrupted. The frame that it
  // still needs must be written next.
  std::optional<Item> TakeFinished();
  std::list<Item> TakeAll();

 private:
  // A call's target, where null stands for any promise; and its origin.
  using Order = std::pair<const Import*, const calls::Connection*>;

  struct State {
    std::list<Item> items;
    std::map<Order, std::size_t> orders;  // How many of the items have each.
    std::size_t calls = 0;
  };

  static Order OrderOf(const Outgoing& outgoing);

  Output& output_;
  BlockSender& blocks_;
  std::unique_ptr<State> state_;  // Null while it is empty, to keep an idle connection small.
};

}  // namespace objwire::session
