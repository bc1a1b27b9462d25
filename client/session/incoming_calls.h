// The calls that a session has received, from their arrival until their answer is written.
#pragma once

#include "objwire/client/session/part_queue.h"
#include "objwire/client/session/reference_table.h"

namespace objwire::session {

// Its session's lock guards it. A CallPtr that it returns must be dropped outside the lock.
class IncomingCalls {
 public:
  // Past this, the results for a peer that reads nothing are replaced by errors.
  static constexpr std::size_t kMostUnreadBytes = std::size_t{256} << 20;

  IncomingCalls(calls::Counters& counters, Output& output, ReferenceTable& references,
                PartQueue& parts)
      : counters_(counters), output_(output), references_(references), parts_(parts) {}

  // Whether the peer has as many bytes in flight as it may. It should then send no more calls.
  bool full() const { return payloads_.bytes() >= proto::kMaxBytesInFlight; }
  // For a call that no other thread knows of yet. Throws kProtocolError if the id is in use.
  void Add(std::uint32_t id, calls::Call& call);

  // Whether `call` is still unanswered. Its id may have been reused otherwise.
  bool Has(std::uint32_t id, const calls::Call& call) const {
    return id < slots_.size() && slots_[id].call.get() == &call;
  }
  calls::CallPtr Find(std::uint32_t id) const {
    return id < slots_.size() ? slots_[id].call : calls::CallPtr();
  }

  // These answer a call that it Has. `references` have been through Membrane::Leaving; any that are
  // left there must be dropped outside the lock. The result's blocks are in the call.
  [[nodiscard]] calls::CallPtr Answer(std::uint32_t id, std::string_view result,
                                      std::vector<Ref>& references);
  [[nodiscard]] calls::CallPtr Fail(std::uint32_t id, const Error& error);
  // Forgets the call, and writes nothing.
  [[nodiscard]] calls::CallPtr Remove(std::uint32_t id);
  // For a result that the PartQueue has given back.
  void Finish(PartQueue::Item& item, Followup& followup);

  // Cancels every call but the one-way ones, which still run, and stay charged until they have.
  // Drops the results among `in_parts`.
  void End(std::list<PartQueue::Item>& in_parts, Followup& followup);

  // Visits a slot for each id that has been in use; it may be empty.
  template <class Visit>
  void ForEachSlot(Visit visit) const {
    for (const Slot& slot : slots_) visit(slot.call);
  }

  std::size_t unanswered() const { return unanswered_; }
  std::size_t awaits() const { return awaits_; }  // Of those, the ones that wait for a name.
  std::uint64_t ever_received() const { return ever_received_; }
  std::size_t large_result_bytes() const { return large_results_.bytes(); }
  std::size_t held_bytes() const { return memory_.bytes() + large_result_bytes(); }

 private:
  struct Slot {
    calls::CallPtr call;
    Charge payload;
    Charge memory;  // Its buffer may be larger than its payload.
  };

  void Drop(PartQueue::Item& item, Followup& followup);

  calls::Counters& counters_;
  Output& output_;
  ReferenceTable& references_;
  PartQueue& parts_;

  Tally payloads_;
  Tally memory_;
  Tally large_results_;
  std::vector<Slot> slots_;  // By id.
  std::uint32_t unanswered_ = 0;
  std::uint32_t awaits_ = 0;
  std::uint64_t ever_received_ = 0;
};

}  // namespace objwire::session
