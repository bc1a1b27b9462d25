// Large payloads on their way out. Each leaves in parts, so that heartbeats and other calls can
// pass between them. The calls that must not pass one of them wait here too.
#pragma once

#include <list>
#include <map>
#include <memory>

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
  static constexpr std::size_t kPartBytes = std::size_t{256} << 10;
  static bool IsLarge(std::size_t payload_bytes) { return payload_bytes > 4 * kPartBytes; }

  struct Item {
    Outgoing outgoing;
    // For a result: the id of its call, and the payload.
    std::uint32_t answer_id = 0;
    proto::Buffer result;
    std::size_t written = 0;

    std::string_view payload() const {
      return outgoing.target != nullptr ? outgoing.call->arguments().bytes.view() : result.view();
    }
    bool in_parts() const { return IsLarge(payload().size()); }
    // Whether its own frame can follow now. If not, it was given up on the way.
    bool complete() const { return !in_parts() || written == payload().size(); }
  };

  bool empty() const { return state_ == nullptr; }
  std::size_t calls() const { return empty() ? 0 : state_->calls; }
  // Whether a call that is written now would overtake one that it must stay behind.
  bool Blocks(const calls::Call& call, const Import& target) const;

  void Add(Item item);
  // Appends the next Part frame to `out`, if one is due.
  void WritePart(proto::Buffer& out);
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

  std::unique_ptr<State> state_;  // Null while it is empty, to keep an idle connection small.
};

}  // namespace objwire::session
