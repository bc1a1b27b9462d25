// The state machine of one connection; wire.proto is its specification. It takes bytes and the
// time, and gives bytes, so it needs no socket. session.cc has its life cycle, outgoing.cc the
// calls that it sends, incoming.cc those that it receives, and references.cc the objects in them.
//
// Receive, OnTimer and End are for one thread at a time: the leader. The rest is thread-safe. No
// call is answered, and no reference dropped, while the lock is held.
#pragma once

#include <deque>
#include <optional>

#include "objwire/client/io/tls.h"
#include "objwire/client/session/bindings.h"
#include "objwire/client/session/export_table.h"
#include "objwire/client/session/import_table.h"
#include "objwire/proto/frame.h"

namespace objwire::session {

struct SessionOptions {
  std::string name;  // Of the peer, for messages.
  Ref root;
  bool speaks_first = false;
  std::string token;  // Presented by the side that speaks first; otherwise demanded, if not empty.
  std::string refusal;  // If set, and there is no token to demand, why the peer is not let in.
  bool takes_sockets = false;
  std::shared_ptr<io::TlsStream> tls;  // A peer that shows it a good certificate needs no token.
};

struct SessionStats {
  std::size_t exports = 0;
  std::size_t imports = 0;
  std::size_t calls_sent = 0;      // Unanswered, whether or not they have left.
  std::size_t calls_received = 0;  // Unanswered.
  std::size_t oneway_calls_sent = 0;
  std::size_t unsent_calls = 0;
  std::size_t queued_bytes = 0;
};

class Session : public calls::Peer {
 public:
  // A peer that reads nothing has its results replaced by errors past this, and is cut off at twice
  // this.
  static constexpr std::size_t kMostUnreadBytes = std::size_t{256} << 20;

  Session(std::shared_ptr<calls::Context> context, SessionOptions options);
  virtual ~Session();

  void Begin(Clock::time_point now);
  // Takes whole frames from the front of `bytes`, and returns their size. Bad input ends the
  // session.
  std::size_t Receive(std::string_view bytes, Clock::time_point now);
  // Heartbeats and deadlines. Returns when to call it next.
  Clock::time_point OnTimer(Clock::time_point now);
  // Fails the calls that were sent, cancels those received, and releases every export.
  void End(const Error& reason);
  // Swaps what is waiting to be written into `empty`.
  void TakeOutput(proto::Buffer& empty);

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
  bool peer_said_goodbye() const { return peer_said_goodbye_; }
  SessionStats Stats() const;

  // For ImportRoute.
  bool Start(Import& import, bool gone, calls::CallPtr call, calls::Room room);
  void ProxyDestroyed(Import& import, const internal::Object* proxy);

  void Return(std::uint32_t id, const calls::Call& call, std::string_view result,
              std::span<const Ref> references, const Error* failure) override;
  void ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) override;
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
  virtual void OnOpen() {}
  virtual void OnIntroduce(const wire::Introduce& /*introduction*/) {}
  virtual void OnEnd(const Error& /*reason*/) {}

  void SendControl(proto::FrameKind kind, const google::protobuf::MessageLite& body);

 private:
  enum class State : std::uint8_t { kGreeting, kOpen, kEnded };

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
    std::size_t bytes = 0;
  };
  // What a locked section leaves to be done after it.
  struct Followup;

  void Handle(proto::FrameKind kind, std::string_view body, Clock::time_point now);
  void OnHello(const wire::Hello& hello, Clock::time_point now);
  void OnCall(const proto::CallFrame& frame, Clock::time_point now);
  void OnReturn(const proto::ReturnFrame& frame);
  void OnRelease(const proto::ReleaseFrame& frame);
  void OnGone(std::uint64_t id);
  void Fail(const Error& reason);
  std::vector<Ref> ResolveStandIns(std::span<const Ref> references) const;
  void Complete(Followup& followup);

  // The rest need the lock.
  void WriteHello();
  bool CanTransmit() const;
  void Transmit(Outgoing& outgoing, Followup& followup);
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
  const SessionOptions options_;
  std::atomic<State> state_{State::kGreeting};
  std::atomic<bool> refusing_{false};
  std::atomic<std::uint64_t> peer_node_{0};
  std::atomic<bool> peer_takes_sockets_{false};
  std::atomic<bool> peer_said_goodbye_{false};

  // The leader's alone.
  ReceivedBindings received_bindings_;
  Clock::duration beat_{};
  Clock::time_point next_beat_;
  Clock::duration silence_{};
  bool heard_ = false;

  mutable internal::SpinLock lock_;
  proto::Buffer out_;
  proto::Buffer packed_references_;
  std::vector<std::uint64_t> gone_notices_;
  bool spoke_ = false;
  bool said_goodbye_ = false;
  std::string end_reason_;
  std::size_t max_message_bytes_;  // The lesser of the two sides'.
  Clock::time_point timer_due_;
  SentBindings sent_bindings_;
  ExportTable exports_;
  ImportTable imports_;
  std::unordered_map<std::uint64_t, Ref> promises_;  // Of calls received.
  std::uint64_t last_promise_ = 0;
  std::deque<Outgoing> backlog_;  // Calls for which the peer has no room yet.
  std::size_t backlog_bytes_ = 0;
  std::size_t backlog_cancels_ = 0;  // Since it was last purged.
  std::vector<Sent> sent_;           // By id.
  std::vector<std::uint32_t> free_ids_;
  std::size_t sent_bytes_ = 0;
  std::vector<Received> received_;  // By id.
  std::size_t received_bytes_ = 0;
};

struct Session::Followup {
  struct Rare {
    std::vector<std::pair<calls::CallPtr, Error>> rejected;
    std::vector<std::pair<Ref, Ref>> promises;  // Each with the proxy that it is now bound to.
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
