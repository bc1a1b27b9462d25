// A Session on a socket, and later perhaps in shared memory. link.cc has its life cycle,
// link_reading.cc and link_writing.cc its two directions.
#pragma once

#include <functional>
#include <memory>

#include "objwire/client/io/passing.h"
#include "objwire/client/io/rings.h"
#include "objwire/client/io/tls.h"
#include "objwire/client/session/session.h"

namespace objwire::session {

class Link;

// All run under the baton, and are dropped when the link ends.
struct LinkEvents {
  std::function<void(Link&)> opened;
  std::function<void(Link&, const Error&)> ended;
  std::function<void(const wire::Introduce&, io::Descriptor)> introduced;
};

class Link final : public Session, public io::Channel {
 public:
  // `scheduler` does its I/O, and its baton is the one that is meant here. `tls` may be null.
  Link(std::shared_ptr<calls::Context> context, io::Scheduler& scheduler, io::Descriptor socket,
       std::shared_ptr<io::TlsStream> tls, const SessionOptions& options, LinkEvents events);
  ~Link() override;

  // From here the link keeps itself alive until it ends.
  void Run();

  // Any thread. Tells the peer why, and ends the link as soon as its leader can.
  void Cut(const Error& reason);
  // Whether it is open, and has not been cut.
  bool usable() const { return open() && !cut_; }

  // Whether all that was written to it has left.
  bool flushed() const { return !blocked_ && Stats().queued_bytes == 0; }
  bool in_shared_memory() const override { return reads_ring_ && writes_ring_; }
  // Bytes read and written so far.
  std::pair<std::uint64_t, std::uint64_t> Traffic() const { return {bytes_in_, bytes_out_}; }

  // Passes `socket` to the peer. For one thread at a time.
  void Introduce(const wire::Introduce& introduction, io::Descriptor socket);

  bool Poll() override;
  bool Doze() override { return resting_ || rings_->Doze(); }
  bool PeerSharesCore() const override { return rings_->PeerSharesCore(); }
  void FlushQueued() override {
    flush_queued_.store(false, std::memory_order_relaxed);
    Flush();
  }

 private:
  struct Waits;

  static constexpr std::size_t kKeptBufferBytes = std::size_t{1} << 20;

  std::shared_ptr<Link> Self() { return std::static_pointer_cast<Link>(shared_from_this()); }
  void Tick();
  void WantTimer() override;
  void OnOpen() override;
  void OnEnd(const Error& reason) override;

  // Reading; leader only.
  void AwaitInput();
  bool ReadSocket();
  bool ReadRing();
  std::span<char> RoomToRead();
  void Consume(std::string_view bytes);
  void AnswerBell(bool peer_hung_up);
  void Rest(Clock::duration time);
  void OfferMemoryIfBusy(std::size_t bytes);
  void OnIntroduce(const wire::Introduce& introduction) override;
  void OnOfferMemory() override;
  void OnUseMemory() override;

  // Writing.
  void WantWrite(Urgency urgency, std::size_t bytes) override;
  void FlushSoon();
  void Flush();
  // As the writer, having handled one request so far.
  void FinishWriting();
  proto::Buffer* ClaimWriter() override;
  void WriteClaimed(std::string_view tail) override;
  void WriteOnce();
  bool Refill();
  // Both return false if there is no room.
  bool WriteSocket(std::string_view bytes);
  bool WriteRing(std::string_view bytes);
  void RingBell();

  const std::shared_ptr<io::Scheduler> scheduler_;
  const std::shared_ptr<io::TlsStream> tls_;  // Null on a plain socket.
  const std::unique_ptr<Waits> waits_;        // The leader's.
  const int socket_;
  const bool offers_memory_;
  const bool takes_descriptors_;
  io::Passing passing_;
  std::unique_ptr<io::Rings> rings_;  // The leader sets it before anyone is told to use it.

  // The leader's.
  std::function<void(Link&, const Error&)> ended_event_;
  std::unique_ptr<LinkEvents> events_;  // The others, while any can still happen.
  proto::Buffer partial_;
  bool awaiting_input_ = false;
  bool resting_ = false;
  bool rested_ = false;
  bool offered_ = false;
  std::uint32_t bustle_ =
      0;  // Weighted reads since `bustle_since_`; enough bring an offer of memory.
  Clock::time_point bustle_since_;
  std::atomic<bool> reads_ring_{false};
  std::atomic<std::uint64_t> bytes_in_{0};

  // The writer's.
  proto::Buffer sending_;
  std::size_t written_ = 0;
  bool ring_follows_ = false;  // `sending_` ends with UseMemory.
  std::atomic<bool> writes_ring_{false};
  std::atomic<std::uint64_t> bytes_out_{0};

  std::atomic<std::uint64_t> flush_requests_{0};
  std::atomic<Clock::time_point> last_lone_write_{};
  std::atomic<bool> flush_queued_{false};
  std::atomic<bool> tick_queued_{false};
  std::atomic<bool> more_parts_{false};
  std::atomic<bool> wants_ring_{false};
  std::atomic<bool> blocked_{false};  // Until there is room.
  std::atomic<bool> cut_{false};
};

}  // namespace objwire::session
