// The state machine of one connection; wire.proto is its specification. It takes bytes and the
// time, and gives bytes, so it needs no socket. session.cc has its life cycle, outgoing.cc the
// calls that it sends, incoming.cc those that it receives, references.cc the objects in them,
// parts.cc the payloads that are too large to go in one piece, and accounting.cc what it all costs.
//
// Receive, OnTimer and End are for one thread at a time: the leader. The rest is thread-safe. No
// call is answered, and no reference dropped, while the lock is held.
#pragma once

#include <list>
#include <optional>

#include "objwire/client/session/bindings.h"
#include "objwire/client/session/export_table.h"
#include "objwire/client/session/import_table.h"
#include "objwire/proto/frame.h"

namespace objwire::session {

// Who a peer has turned out to be.
struct Login {
  access::RightsPtr rights;
  std::shared_ptr<access::Account> account;  // Null for a peer that is trusted as a broker.
  std::uint64_t node = 0;
  bool local = false;  // It is on a Unix socket.
};

struct SessionOptions {
  std::string name;  // Of the peer, for messages.
  Ref root;
  bool speaks_first = false;
  std::string token;  // Presented by the side that speaks first.
  bool takes_sockets = false;
  bool shares_memory = false;
  // Judges the peer's hello, under the baton; throws to refuse. With none, the peer is trusted.
  std::function<Login(Session&, const wire::Hello&)> admit;
};

struct SessionStats {
  std::size_t exports = 0;
  std::size_t imports = 0;
  std::size_t unanswered_sent = 0;  // Calls, whether or not they have left.
  std::size_t unanswered_received = 0;
  std::size_t unanswered_oneway = 0;
  std::size_t unsent_calls = 0;
  std::size_t queued_bytes = 0;
  std::size_t held_bytes = 0;  // All that it is charged for.
  std::uint64_t calls_ever_received = 0;
};

class Session : public calls::Peer {
 public:
  // A peer that reads nothing has its results replaced by errors past this, and is cut off at twice
  // this.
  static constexpr std::size_t kMostUnreadBytes = std::size_t{256} << 20;

  Session(std::shared_ptr<calls::Context> context, SessionOptions options);
  virtual ~Session();

  // Once, before Receive. Starts the hello's deadline, and sends the hello if this side speaks
  // first.
  void Begin(Clock::time_point now);
  // Takes whole frames from the front of `bytes`, and returns their size. Bad input ends the
  // session.
  std::size_t Receive(std::string_view bytes, Clock::time_point now);
  // Heartbeats and deadlines. Returns when to call it next.
  Clock::time_point OnTimer(Clock::time_point now);
  // Fails the calls that were sent, cancels those received, and releases every export.
  void End(const Error& reason);
  // Tells the peer why, and ends.
  void Fail(const Error& reason);
  // Swaps what is waiting to be written into `empty`, and adds one part of a large payload. If it
  // returns true, call ContinueParts and then this again, once other work has had its turn.
  bool TakeOutput(proto::Buffer& empty);
  void ContinueParts();

  // Returns false, and changes nothing, if the peer would lose a right.
  bool ExtendRights(const access::RightsPtr& rights);
  // From now on the peer is a broker: it is believed about callers, and is not charged.
  void Trust();
  bool trusted() const { return trusted_.load(std::memory_order_relaxed); }
  std::shared_ptr<access::Account> account() const override;
  // Brings the account up to date. By itself it follows only growth, and heartbeats.
  void Recharge();

  // An orderly close is Refuse, a wait for running calls, SayGoodbye, and a wait for the peer to
  // hang up.
  void Refuse() { refusing_ = true; }
  void SayGoodbye();

  // Calls may be sent at once; they leave after the hellos.
  Ref RootProxy();
  void Revoke(const Ref& object);

  calls::Context& context() const { return *context_; }
  const std::string& name() const { return name_; }
  bool open() const { return state_ == State::kOpen; }
  bool ended() const { return state_ == State::kEnded; }
  // These hold once it has been open.
  std::uint64_t peer_node() const { return peer_node_; }
  bool peer_takes_sockets() const { return peer_takes_sockets_; }
  bool peer_shares_memory() const { return peer_shares_memory_; }
  bool peer_said_goodbye() const { return peer_said_goodbye_; }
  SessionStats Stats() const;
  // The objects that the peer holds, but for the root.
  std::vector<Ref> Exports() const;

  // For ImportRoute.
  bool Start(Import& import, bool gone, calls::CallPtr call, calls::Room room);
  void ProxyDestroyed(Import& import, const internal::Object* proxy);

  void Answer(std::uint32_t id, const calls::Call& call, std::string_view result,
              std::span<const Ref> references, const Error* error) override;
  void ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) override;
  void ReportTiming(std::uint32_t id, const calls::Call& call, wire::Timing timing) override;
  void Cancel(std::uint32_t id, const calls::Call& call) override;

 protected:
  enum class Urgency : std::uint8_t {
    kNow,      // A thread is about to wait for the answer.
    kSoon,     // It may share a write with what follows.
    kWhenever  // Not worth a write of its own while others are likely.
  };

  // These are called without the lock.
  virtual void WantWrite(Urgency urgency, std::size_t bytes) = 0;
  virtual void WantTimer() = 0;  // OnTimer is due sooner than it last said.
  // If the first makes the caller the transport's writer, the second must follow. It writes the
  // `head` that the first gave, and then `tail`, which it copies only if it has to wait.
  virtual proto::Buffer* ClaimWriter() { return nullptr; }
  virtual void WriteClaimed(std::string_view /*tail*/) {}
  virtual bool in_shared_memory() const { return false; }
  virtual void OnOpen() {}
  virtual void OnIntroduce(const wire::Introduce& /*introduction*/) {}
  virtual void OnOfferMemory() {}
  // Receive returns after this frame, as the stream goes on elsewhere.
  virtual void OnUseMemory() {}
  virtual void OnEnd(const Error& /*reason*/) {}

  void SendControl(proto::FrameKind kind, const google::protobuf::MessageLite& body);
  // These three are for the leader, after Receive.
  // The whole size of the frame at which it stopped, if that is known; otherwise a little.
  std::size_t awaited_bytes() const { return awaited_bytes_; }
  // What the transport holds of that frame.
  void NoteUnparsed(std::size_t bytes) {
    if (bytes + parts_in_.capacity() != unparsed_bytes_) ChargeUnparsed(bytes);
  }
  // Now and then, for a peer that floods this node with calls: how long to read nothing from it, so
  // that the peers that wait for their answers keep their pace.
  std::optional<Clock::duration> TakeRestOwed();

 private:
  enum class State : std::uint8_t { kGreeting, kOpen, kEnded };

  static constexpr std::size_t kPartBytes = std::size_t{256} << 10;
  static constexpr std::size_t kLargestWhole = 4 * kPartBytes;
  static constexpr std::size_t kSmallestUncopied = std::size_t{16} << 10;
  static constexpr std::size_t kChargeStep = std::size_t{16} << 10;
  // With more of its calls unanswered than this, a peer is flooding.
  static constexpr std::size_t kMostModestCalls = 256;

  struct Outgoing {
    calls::CallPtr call;
    Import* target = nullptr;
    std::size_t bytes = 0;
    std::vector<Ref> references;  // The call's own, with stand-ins resolved; until it has left.
  };
  struct Sent {
    calls::CallPtr call;
    Import* target = nullptr;
    std::size_t bytes = 0;
  };
  struct Received {
    calls::CallPtr call;
    std::uint32_t bytes = 0;
    std::uint32_t memory = 0;  // Its buffer may be larger than that.
  };
  // Large payloads that are on their way out, and the calls that must stay behind them.
  struct Parts {
    struct Item {
      Outgoing outgoing;  // With no target, it holds a result for the call that has `answer_id`.
      std::uint32_t answer_id = 0;
      proto::Buffer result;

      std::string_view payload() const {
        return outgoing.target != nullptr ? outgoing.call->arguments.bytes.view() : result.view();
      }
    };
    // Calls keep their order if they have one origin and one target. Null stands for any promise,
    // which may turn out to be any object.
    using Order = std::pair<const Peer*, const Import*>;

    std::list<Item> items;
    std::map<Order, std::size_t> orders;
    std::size_t written = 0;  // Of the first item's payload.
  };
  // The transport's writer, held for a payload that is worth writing from where it lies.
  struct Claim {
    proto::Buffer* head = nullptr;  // Null if it is not held.
    std::string_view tail;
  };
  Claim ClaimFor(std::size_t payload_bytes) {
    return {payload_bytes >= kSmallestUncopied && payload_bytes <= kLargestWhole ? ClaimWriter()
                                                                                 : nullptr};
  }
  // What a locked section leaves to be done after it.
  struct Followup;

  void OnFrame(proto::FrameKind kind, std::string_view body, Clock::time_point now);
  void OnHello(const wire::Hello& hello, Clock::time_point now);
  void OnCall(const proto::CallFrame& frame, Clock::time_point now);
  void OnAnswer(const proto::AnswerFrame& frame);
  void OnRelease(const proto::ReleaseFrame& frame);
  void OnGone(std::uint64_t id);
  void OnPart(const proto::PartFrame& frame);
  void ChargeUnparsed(std::size_t bytes);
  void SendAbout(std::uint32_t id, const calls::Call& call, proto::FrameKind kind,
                 const google::protobuf::MessageLite& body);
  calls::CallPtr SentCall(std::uint32_t id) const;
  void RestoreGuards(std::vector<Ref>& references);
  bool BetweenBrokers() const { return trusted() && context_->rights_of; }
  std::vector<Ref> ResolveStandIns(std::span<const Ref> references) const;
  void Complete(Followup& followup);

  // The rest need the lock.
  void WriteHello();
  bool CanTransmit() const;
  void Send(Outgoing& outgoing, Followup& followup, Claim* claim = nullptr);
  void Transmit(Outgoing& outgoing, Followup& followup, bool in_parts, Claim* claim = nullptr);
  // True if it takes the call, to be sent in parts or behind one that is.
  bool QueueInParts(Outgoing& outgoing);
  void QueueInParts(std::uint32_t id, std::string_view result, std::vector<Ref> references);
  // Returns the call, to be dropped outside the lock.
  calls::CallPtr WriteAnswer(std::uint32_t id, std::string_view result, std::uint32_t flags,
                             std::span<const Ref> references, const Error* error,
                             Claim* claim = nullptr);
  template <class Frame>
  void WriteFrame(const Frame& frame, std::string_view payload, Claim* claim);

  std::size_t HeldBytes() const;
  void ChargeGrowth() {
    if (account_ != nullptr && HeldBytes() > charged_bytes_ + kChargeStep) Charge(HeldBytes());
  }
  void Charge(std::size_t bytes);
  void Drain(Followup& followup);
  void PurgeBacklog(Followup& followup);
  void TurnBack(Outgoing& outgoing, Error error, Followup& followup);
  void Retire(Import& target, std::size_t bytes, Followup& followup);
  bool Fits(std::size_t bytes, std::size_t references) const;
  Error Misfit(std::size_t bytes) const;
  // The frame that holds the result must be written before WriteGoneNotices.
  std::string_view WriteReferences(std::span<const Ref> references);
  void WriteGoneNotices();
  void ReadReferences(std::string_view packed, std::vector<Ref>& out);
  // Returns true if the timer must be brought forward.
  bool NoteDeadline(Clock::time_point deadline) {
    return deadline < timer_due_ && (timer_due_ = deadline, true);
  }

  const std::shared_ptr<calls::Context> context_;
  const std::string name_;
  std::atomic<std::uint64_t> peer_node_{0};
  const bool speaks_first_;
  const bool takes_sockets_;
  const bool shares_memory_;
  std::atomic<bool> trusted_{false};
  std::atomic<State> state_{State::kGreeting};
  std::atomic<bool> refusing_{false};

  std::atomic<bool> peer_takes_sockets_{false};
  std::atomic<bool> peer_shares_memory_{false};
  std::atomic<bool> peer_said_goodbye_{false};

  // The leader's alone.
  bool heard_ = false;
  std::unique_ptr<const SessionOptions> greeting_;  // Until the peer's hello.
  ReceivedBindings received_bindings_;
  proto::Buffer parts_in_;
  std::vector<wire::Guarded> guarded_;  // For the next Call or Answer.
  Clock::duration beat_{};
  Clock::time_point next_beat_;
  Clock::duration silence_{};

  std::size_t awaited_bytes_ = 0;
  std::uint32_t modest_calls_ = 0;  // Received since TakeRestOwed, with few others unanswered.
  std::uint32_t flooding_calls_ = 0;
  std::uint64_t modest_calls_seen_ = 0;

  mutable internal::SpinLock lock_;
  proto::Buffer out_;
  std::string packed_references_;  // A few fit with no allocation.
  std::vector<std::uint64_t> gone_notices_;
  bool spoke_ = false;
  bool said_goodbye_ = false;
  std::unique_ptr<const std::string> end_reason_;
  std::size_t max_message_bytes_;  // The lesser of the two sides'.
  Clock::time_point timer_due_;
  SentBindings sent_bindings_;
  ExportTable exports_;
  ImportTable imports_;
  std::map<std::uint64_t, Ref> promises_;  // Of calls received.
  std::uint64_t last_promise_ = 0;
  std::list<Outgoing> backlog_;  // Calls for which the peer has no room yet.
  std::size_t backlog_bytes_ = 0;
  std::size_t backlog_cancels_ = 0;  // Since it was last purged.
  std::vector<Sent> sent_;           // By id.
  std::vector<std::uint32_t> free_ids_;
  std::size_t sent_bytes_ = 0;
  std::vector<Received> received_;  // By id.
  std::size_t received_bytes_ = 0;
  std::size_t received_memory_ = 0;
  std::size_t taken_bytes_ = 0;  // By the transport, which may still have them.
  std::size_t orphans_ = 0;      // One-way calls that outlive the connection, and stay charged.
  std::size_t unanswered_ = 0;   // Of the calls received.
  std::uint64_t calls_ever_received_ = 0;
  std::unique_ptr<Parts> parts_;
  std::size_t calls_in_parts_ = 0;
  std::size_t result_bytes_in_parts_ = 0;
  std::vector<access::RightsPtr> rights_held_;  // Earlier ones may still be read.
  std::shared_ptr<access::Account> account_;
  std::size_t charged_bytes_ = 0;
  std::size_t unparsed_bytes_ = 0;
};

inline std::size_t Session::HeldBytes() const {
  constexpr std::size_t kPerReference = 200;
  return out_.size() + taken_bytes_ + result_bytes_in_parts_ + received_memory_ + unparsed_bytes_ +
         sent_bytes_ + backlog_bytes_ + backlog_.size() * sizeof(calls::Call) +
         received_bindings_.memory() +
         (exports_.size() + imports_.size() + promises_.size()) * kPerReference;
}

template <class Frame>
void Session::WriteFrame(const Frame& frame, std::string_view payload, Claim* claim) {
  const bool claimed = claim != nullptr && claim->head != nullptr;
  Write(frame, out_, claimed ? proto::PayloadBytes::kLeftOut : proto::PayloadBytes::kCopied);
  if (claimed) [[unlikely]] {
    out_.swap(*claim->head);
    claim->tail = payload;
    spoke_ = true;
    taken_bytes_ = claim->head->size() + payload.size();
  }
  if (!gone_notices_.empty()) WriteGoneNotices();
}

struct Session::Followup {
  struct Rare {
    std::vector<std::pair<calls::CallPtr, Error>> rejected;
    struct Bound {
      Ref promise;
      Ref remote;  // The proxy that now stands for it.
      Ref guard;
    };
    std::vector<Bound> promises;
    std::vector<calls::CallPtr> answered;
    std::vector<calls::CallPtr> timed;  // They wait here, outside the table that OnTimer scans.
    std::vector<std::vector<Ref>> dropped;
  };
  Rare& More() { return rare != nullptr ? *rare : *(rare = std::make_unique<Rare>()); }

  std::optional<Urgency> write;
  std::size_t unwritten = 0;
  bool timer = false;
  bool room = false;
  std::unique_ptr<Rare> rare;
};

}  // namespace objwire::session
