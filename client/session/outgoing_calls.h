// The calls that a session sends, from when it takes one on until the peer has answered.
#pragma once

#include <list>

#include "objwire/client/session/bindings.h"
#include "objwire/client/session/part_queue.h"
#include "objwire/client/session/reference_table.h"

namespace objwire::session {

// Its session's lock guards it. A call waits in the backlog while the peer's limits allow no more
// in flight, and in the PartQueue while it, or one that it must follow, is large.
class OutgoingCalls {
 public:
  // The backlog is bounded by its senders' own windows, except for the one-way calls of senders
  // that have since left. Even so, a peer that is only slow stays below its own limit.
  static constexpr std::size_t kMostBacklogCalls = std::size_t{1} << 18;
  static constexpr std::size_t kMostBacklogBytes = std::size_t{256} << 20;

  OutgoingCalls(Importer& connection, Output& output, ReferenceTable& references, PartQueue& parts)
      : connection_(connection), output_(output), references_(references), parts_(parts) {}

  // Calls are written only between these two: after the hellos, and before a goodbye.
  void Open(Followup& followup);
  void StopWriting() { open_ = false; }
  // Writes no other call until `probe` has been answered; start that next. False, with no effect,
  // if calls are being held anyway.
  bool HoldBehind(const calls::Call& probe);

  // `references` are the call's own, after Membrane::Leaving. Any that are left there must be
  // dropped outside the lock.
  void Start(Import& target, calls::CallPtr call, std::vector<Ref>& references, Followup& followup);
  // For a call that the PartQueue has given back.
  void Finish(PartQueue::Item& item, Followup& followup);
  // Sends what the peer's limits now allow.
  void SendBacklog(Followup& followup);
  // The call that an Answer is for, which is forgotten. Throws kProtocolError if there is none.
  calls::CallPtr TakeAnswered(std::uint64_t id, Followup& followup);
  void Cancel(std::uint32_t id, const calls::Call& call, Followup& followup);
  // Fails every call, with those among `in_parts`.
  void End(const std::string& reason, std::list<PartQueue::Item>& in_parts, Followup& followup);

  // Null if no call that has been written has that id.
  calls::CallPtr Find(std::uint32_t id) const {
    return id < sent_.size() ? sent_[id].call : calls::CallPtr();
  }
  // Visits a slot for each id that has been in use; it may be empty.
  template <class Visit>
  void ForEachSlot(Visit visit) const {
    for (const Sent& sent : sent_) visit(sent.call);
  }

  std::size_t unsent() const { return backlog_.size() + parts_.calls(); }
  std::size_t unanswered() const { return sent_.size() - free_ids_.size() + unsent(); }
  std::size_t backlog_bytes() const { return backlog_bytes_.bytes(); }
  std::size_t held_bytes() const {
    return in_flight_.bytes() + backlog_bytes() + backlog_.size() * sizeof(calls::Call);
  }

 private:
  struct Sent {
    calls::CallPtr call;
    Import* target = nullptr;
    std::size_t bytes = 0;
    Charge charge;
  };

  bool PeerTakesMore() const;
  // Into the output, or the PartQueue.
  void Send(Outgoing& outgoing, Followup& followup);
  void Write(Outgoing& outgoing, Followup& followup, bool in_parts);
  void AddToBacklog(Outgoing& outgoing, Followup& followup);
  void PurgeBacklog(Followup& followup);
  void OnEnded(const calls::Call& call, Import& target, std::size_t bytes, Followup& followup);
  // For a call that has not been written.
  void Refuse(Outgoing& outgoing, Error error, Followup& followup);

  Importer& connection_;
  Output& output_;
  ReferenceTable& references_;
  PartQueue& parts_;

  Tally in_flight_;  // The payloads of the calls in `sent_` and in the PartQueue.
  Tally backlog_bytes_;
  SentBindings bindings_;
  std::vector<Sent> sent_;  // By id.
  std::vector<std::uint32_t> free_ids_;
  std::list<Outgoing> backlog_;
  const calls::Call* probe_ = nullptr;
  std::uint32_t backlog_cancels_ = 0;  // Since it was last purged.
  bool open_ = false;
};

}  // namespace objwire::session
