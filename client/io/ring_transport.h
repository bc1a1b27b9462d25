// A Unix socket whose two streams move into rings in shared memory once the connection is busy.
//
// Each direction moves by itself, with a UseMemory frame. From then on a byte on the socket is a
// wake-up: "look at both rings again". It has no other content, so a wake-up may be repeated, but
// must never be lost. UseMemory counts as one too, because a wake-up can be read together with it,
// or can have been due before the socket was free for wake-ups.
#pragma once

#include "objwire/client/io/rings.h"
#include "objwire/client/io/scheduler.h"
#include "objwire/client/io/transport.h"
#include "objwire/proto/buffer.h"

namespace objwire::io {

class RingTransport final : public Transport, private TransportReceiver, private PolledRing {
 public:
  enum class Side : bool { kOffers, kAccepts };

  // How busy a connection must be to move: some hundreds of small reads within 100 ms, or a few
  // dozen large ones. Tests set it to 0, to have every connection move at once.
  static std::atomic<std::uint32_t> activity_to_move;

  // `scheduler` must outlive this. Two threads must be able to write to `socket` at once.
  RingTransport(Scheduler& scheduler, std::unique_ptr<Transport> socket, Side side)
      : scheduler_(scheduler), socket_(std::move(socket)), side_(side) {}

  void Start(TransportReceiver& receiver, std::weak_ptr<void> owner) override;
  Written Write(Pieces pieces) override;
  std::size_t BytesUnderWay() const override { return socket_->BytesUnderWay(); }
  void SetReading(bool reading) override;
  void Close() override;

  Descriptor TakeDescriptor() override { return socket_->TakeDescriptor(); }
  bool SendMemory(int descriptor) override {
    return writes_memory_ && socket_->SendMemory(descriptor);
  }
  Descriptor TakeMemory() override;

  void WantSharedMemory() override;
  void AllowSharedMemory() override;
  void OnOfferMemory() override;
  void OnUseMemory() override;

 private:
  // A frame of this transport's own, which the writer sends between two of the session's.
  enum class Announcement : std::uint8_t { kNone, kOfferMemory, kUseMemory };

  std::span<char> SpaceToRead() override;
  bool OnInput(std::string_view bytes) override;
  void OnWritable() override { receiver_->OnWritable(); }
  void OnEndOfInput(const Error& reason) override;

  bool Poll() override { return reading_ && rings_->HasInput() && ReadRing() != 0; }
  bool RequestWakeUp() override { return !reading_ || rings_->RequestWakeUp(); }
  bool PeerSharesCore() const override { return rings_->PeerSharesCore(); }

  void OnWakeUp();
  std::size_t ReadRing();
  void OfferIfBusy(std::size_t bytes);
  void Announce(Announcement announcement);

  Written WriteSocket(Pieces pieces);
  // False if the socket is full.
  bool WriteAnnouncement();
  void WakePeer();

  Scheduler& scheduler_;
  const std::unique_ptr<Transport> socket_;
  const Side side_;
  std::unique_ptr<Rings> rings_;  // The I/O thread sets it before it announces anything.
  std::atomic<Announcement> wanted_{Announcement::kNone};

  // The I/O thread's.
  TransportReceiver* receiver_ = nullptr;  // Null before Start and after Close.
  bool reading_ = true;
  bool may_offer_ = false;
  bool was_offered_ = false;
  std::uint32_t activity_ = 0;  // Reads since `activity_since_`, of which large ones count more.
  Clock::time_point activity_since_;

  // The writer's.
  bool between_frames_ = true;
  Announcement announcing_ = Announcement::kNone;
  proto::Buffer announcement_;  // What is left of it.
};

}  // namespace objwire::io
