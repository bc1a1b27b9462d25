// One connection to a peer; wire.proto is its specification.
//
// The session itself has the lock, the life cycle, and the way from each frame to the part that
// deals with it. The parts have no lock of their own, and know nothing of the session:
//
//   Transport -> FrameReader -> Preamble, PartReader -> IncomingCalls, OutgoingCalls,
//   ReferenceTable Transport <- Writer <- Output <- PartQueue, BlockSender <- the same three
//
// It is thread-safe, except where marked. No call is ended, and no reference dropped, while the
// lock is held: see followup.h.
#pragma once

#include "objwire/client/session/flood_meter.h"
#include "objwire/client/session/frame_reader.h"
#include "objwire/client/session/handshake.h"
#include "objwire/client/session/incoming_calls.h"
#include "objwire/client/session/liveness.h"
#include "objwire/client/session/outgoing_calls.h"
#include "objwire/client/session/part_reader.h"
#include "objwire/client/session/preamble.h"
#include "objwire/client/session/writer.h"

namespace objwire::session {

struct SessionStats {
  std::size_t exports = 0;
  std::size_t imports = 0;
  std::size_t unanswered_sent = 0;  // Calls, whether or not they have left.
  std::size_t unanswered_received = 0;
  std::size_t unsent_calls = 0;
  std::size_t queued_bytes = 0;
  std::size_t held_bytes = 0;  // All that it is charged for.
  std::uint64_t calls_ever_received = 0;
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
  bool in_shared_memory = false;
  bool flushed = false;  // All that was written to it has left.
};

class Session final : public Importer,
                      private io::TransportReceiver,
                      private PartReader::Lender,
                      private Writer::Source {
 public:
  // `scheduler` does the I/O of `transport`.
  Session(std::shared_ptr<calls::NodeContext> node, io::Scheduler& scheduler,
          std::unique_ptr<io::Transport> transport, SessionOptions options);

  // Sends the hello if this side speaks first. The caller must keep the session until it has ended.
  void Run();
  // An orderly close is RefuseNewCalls, a wait for running calls, SayGoodbye, and a wait for the
  // peer to hang up.
  void RefuseNewCalls() { refusing_ = true; }
  void SayGoodbye();
  void Cut(const Error& reason) override;

  bool open() const { return state_ == State::kOpen; }
  bool ended() const { return state_ == State::kEnded; }
  bool usable() const override { return open() && !cut_; }
  // Once it has been open.
  const PeerInfo& peer() const { return peer_; }
  bool peer_said_goodbye() const { return peer_said_goodbye_; }

  // Returns false, and changes nothing, if the peer would lose a right.
  bool ExtendRights(const access::RightsPtr& rights);
  // From now on the peer is a broker: it is believed about callers, and is not charged.
  void TrustAsBroker();
  // Passes `socket` to the peer. For one thread at a time. Throws kOverloaded.
  void Introduce(const wire::Introduce& introduction, io::Descriptor socket);

  io::Scheduler& scheduler() const { return *scheduler_; }
  SessionStats Stats() const;
  // It changes for as long as the peer keeps taking what is written.
  std::int64_t BytesDelivered() { return writer_.BytesDelivered(); }

  // Connection and Importer.
  std::shared_ptr<access::Account> account() const override;
  void Answer(std::uint32_t id, calls::Call& call, std::string_view result,
              std::span<const Ref> references, const Error* error) override;
  void ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) override;
  void ReportTiming(std::uint32_t id, const calls::Call& call, wire::Timing timing) override;
  void Cancel(std::uint32_t id, const calls::Call& call) override;
  Readers readers() const override { return usable() ? readers_ : Readers(); }
  Ref RootProxy() override;
  std::vector<Ref> Exports() const override;
  void Revoke(const Ref& object) override;
  std::size_t Recharge() override;
  bool Start(Import& import, bool gone, calls::CallPtr call, calls::WhenFull when_full) override;
  void OnProxyDestroyed(Import& import, const internal::Object* proxy) override;

 private:
  enum class State : std::uint8_t { kGreeting, kOpen, kEnded };

  std::shared_ptr<Session> Self() { return std::static_pointer_cast<Session>(shared_from_this()); }

  // These are for the I/O thread.
  std::span<char> SpaceToRead() override;
  bool OnInput(std::string_view bytes) override;
  void OnWritable() override { writer_.OnWritable(); }
  void OnEndOfInput(const Error& reason) override { End(reason); }
  void OnFrame(proto::FrameKind kind, std::string_view body, Clock::time_point now);
  void OnOtherFrame(proto::FrameKind kind, std::string_view body);
  void OnHello(const wire::Hello& hello, Clock::time_point now);
  void OnCall(const proto::CallFrame& frame, Clock::time_point now);
  void OnAnswer(const proto::AnswerFrame& frame);
  void OnRelease(const proto::ReleaseFrame& frame);
  std::span<char> OnPart(const proto::PartFrame& frame, std::size_t data_bytes);
  io::Descriptor TakeDescriptor() override { return transport_->TakeMemory(); }
  std::function<void(const proto::ReleaseFrame&)> ReturnAddress() override;
  void OnTimer();
  void PauseReading(Clock::duration time);
  std::size_t InputBytes() const {
    return reader_.held_bytes() + preamble_.held_bytes() + part_reader_.held_bytes();
  }
  void ChargeInput();
  // Tells the peer why, and ends.
  void Fail(const Error& reason);
  // Fails the calls that were sent, cancels those received, and releases every export.
  void End(const Error& reason);

  // These are for the writer.
  bool TakeOutput(Frames& empty) override;
  void ContinueParts() override;
  std::shared_ptr<void> KeepAlive() override { return shared_from_this(); }

  // With `about`, it is sent only while that call, which was received as `id`, is unanswered.
  void SendControl(proto::FrameKind kind, const google::protobuf::MessageLite& body,
                   const calls::Call* about = nullptr, std::uint32_t id = 0);
  // After a pause of this process, calls wait until the peer has shown that it is still there. Any
  // that were written to a connection which it has ended could not be tried again.
  void ProbePeer();
  void WantTimer();
  // For a payload with blocks or new kinds, before it is given to the peer.
  Result<void> Adapt(proto::Payload& payload, proto::Types types);
  // The end of a locked section: releases the lock, and does what the section has left to do.
  void UnlockAndFinish(Followup& followup) OBJWIRE_THREAD_SAFETY(release_capability(lock_));
  std::size_t HeldBytes() const OBJWIRE_REQUIRES(lock_);
  void SetCharge(std::size_t bytes) OBJWIRE_REQUIRES(lock_);

  const std::shared_ptr<io::Scheduler> scheduler_;
  const std::unique_ptr<io::Transport> transport_;
  Writer writer_{*this, *scheduler_, *transport_};
  PeerInfo peer_;
  Readers readers_;  // Set with `peer_`.
  std::atomic<State> state_{State::kGreeting};
  std::atomic<bool> refusing_{false};
  std::atomic<bool> cut_{false};
  std::atomic<bool> timer_wanted_{false};
  std::atomic<bool> memory_wanted_{false};
  std::atomic<bool> peer_said_goodbye_{false};
  std::atomic<std::uint64_t> bytes_in_{0};

  // The I/O thread's.
  std::unique_ptr<SessionOptions> options_;  // After the hellos, only if it takes introductions.
  std::function<void(Session&, const Error&)> ended_;
  FrameReader reader_;
  Preamble preamble_;
  PartReader part_reader_{*this, node().options().max_message_bytes};
  Liveness liveness_;
  FloodMeter flood_meter_;
  io::Timers::Id timer_;
  std::atomic<std::size_t> input_bytes_{0};  // What InputBytes last gave.

  mutable io::SpinLock lock_;
  bool said_goodbye_ OBJWIRE_GUARDED_BY(lock_) = false;
  Clock::time_point timer_due_ OBJWIRE_GUARDED_BY(lock_);
  std::unique_ptr<const std::string> end_reason_ OBJWIRE_GUARDED_BY(lock_);
  // All that the peer has had, as a call may still be reading earlier ones.
  std::vector<access::RightsPtr> rights_ OBJWIRE_GUARDED_BY(lock_);
  Budget budget_ OBJWIRE_GUARDED_BY(lock_);
  Output output_ OBJWIRE_GUARDED_BY(lock_);
  BlockSender blocks_ OBJWIRE_GUARDED_BY(lock_);
  PartQueue parts_ OBJWIRE_GUARDED_BY(lock_);
  ReferenceTable references_ OBJWIRE_GUARDED_BY(lock_);
  OutgoingCalls outgoing_ OBJWIRE_GUARDED_BY(lock_);
  IncomingCalls incoming_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::session
