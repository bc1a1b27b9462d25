#include "objwire/client/io/ring_transport.h"

#include <algorithm>

#include "objwire/proto/frame.h"

namespace objwire::io {

static_assert(Rings::kRecordBytes <= Transport::kSmallestRead);

constinit std::atomic<std::uint32_t> RingTransport::activity_to_move = 512;

void RingTransport::Start(TransportReceiver& receiver, std::weak_ptr<void> owner) {
  receiver_ = &receiver;
  socket_->Start(*this, std::move(owner));
}

void RingTransport::SetReading(bool reading) {
  reading_ = reading;
  socket_->SetReading(reading);
  if (reading && reads_memory() && receiver_ != nullptr) scheduler_.StartPolling(this);
}

void RingTransport::Close() {
  receiver_ = nullptr;
  socket_->Close();
  scheduler_.StopPolling(this);
  rings_.reset();
}

std::span<char> RingTransport::SpaceToRead() {
  return reads_memory() ? scheduler_.read_buffer() : receiver_->SpaceToRead();
}

bool RingTransport::OnInput(std::string_view bytes) {
  if (reads_memory()) {
    OnWakeUp();
    if (receiver_ != nullptr) Poll();
    return false;
  }
  receiver_->OnInput(bytes);
  if (may_offer_ && receiver_ != nullptr) OfferIfBusy(bytes.size());
  return !reads_memory();
}

void RingTransport::OnWakeUp() {
  scheduler_.StartPolling(this);
  receiver_->OnWritable();
}

void RingTransport::OnEndOfInput(const Error& reason) {
  // What the peer wrote before it left still counts, but no more than a ring can hold.
  for (std::size_t total = 0;
       reads_memory() && receiver_ != nullptr && total < Rings::kRingBytes;) {
    const std::size_t bytes = ReadRing();
    if (bytes == 0) break;
    total += bytes;
  }
  if (receiver_ != nullptr) receiver_->OnEndOfInput(reason);
}

std::size_t RingTransport::ReadRing() {
  const std::span<char> into = receiver_->SpaceToRead();
  Rings::Moved moved;
  try {
    moved = rings_->Read(into);
  } catch (const Error& damage) {
    receiver_->OnEndOfInput(damage);
  }
  if (moved.wake_peer) WakePeer();
  if (moved.bytes != 0) receiver_->OnInput({into.data(), moved.bytes});
  return moved.bytes;
}

void RingTransport::OfferIfBusy(std::size_t bytes) {
  constexpr std::chrono::milliseconds kPeriod{100};
  if (const Clock::time_point now = CoarseNow(); now - activity_since_ > kPeriod) {
    activity_since_ = now;
    activity_ = 0;
  }
  activity_ += std::min<std::size_t>(1 + bytes / 32, 32);
  if (activity_ >= activity_to_move.load(std::memory_order_relaxed)) WantSharedMemory();
}

void RingTransport::AllowSharedMemory() {
  may_offer_ = side_ == Side::kOffers;
  socket_->StartTakingDescriptors();
}

Descriptor RingTransport::TakeMemory() {
  if (!reads_memory()) return {};
  Descriptor memory = socket_->TakeMemory();
  receiver_->OnWritable();  // In place of the wake-ups that were read on the way.
  return memory;
}

void RingTransport::WantSharedMemory() {
  if (receiver_ == nullptr || !std::exchange(may_offer_, false)) return;
  Descriptor memory;
  rings_ = Rings::Create(memory);
  if (rings_ != nullptr && socket_->SendDescriptor(std::move(memory), IfRefused::kSkip))
    Announce(Announcement::kOfferMemory);
}

void RingTransport::OnOfferMemory() {
  if (side_ == Side::kOffers || std::exchange(was_offered_, true))
    throw Error(Code::kProtocolError, "the peer offered memory out of turn");
  rings_ = Rings::Attach(socket_->TakeDescriptor());
  if (rings_ != nullptr) Announce(Announcement::kUseMemory);
}

void RingTransport::OnUseMemory() {
  if (rings_ == nullptr || reads_memory()) return Transport::OnUseMemory();
  reads_memory_ = true;
  if (side_ == Side::kOffers) Announce(Announcement::kUseMemory);
  OnWakeUp();
}

void RingTransport::Announce(Announcement announcement) {
  wanted_ = announcement;
  receiver_->OnWritable();
}

Transport::Written RingTransport::Write(Pieces pieces) {
  if (!writes_memory()) [[unlikely]] {
    if (between_frames_ && !WriteAnnouncement()) return {.full = true};
    if (!writes_memory()) return WriteSocket(pieces);
  }
  const Rings::Moved moved = rings_->Write(pieces);
  if (moved.wake_peer) WakePeer();
  return {moved.bytes, moved.bytes < SizeOf(pieces)};
}

Transport::Written RingTransport::WriteSocket(Pieces pieces) {
  Written written = socket_->Write(pieces);
  const bool whole = written.bytes == SizeOf(pieces);
  if (written.bytes != 0) between_frames_ = whole;
  // An announcement that had to wait for the end of a frame must not wait for the next Write.
  if (whole && !written.full) written.full = !WriteAnnouncement();
  return written;
}

bool RingTransport::WriteAnnouncement() {
  for (;;) {
    while (!announcement_.empty()) {
      const std::string_view rest = announcement_.view();
      const Written written = socket_->Write({&rest, 1});
      announcement_.DropFront(written.bytes);
      if (written.full) return false;
    }
    if (std::exchange(announcing_, Announcement::kNone) == Announcement::kUseMemory) {
      writes_memory_ = true;
      WakePeer();  // In place of any that was due while UseMemory was on its way out.
    }
    if (wanted_.load(std::memory_order_relaxed) == Announcement::kNone) return true;
    announcing_ = wanted_.exchange(Announcement::kNone);
    announcing_ == Announcement::kOfferMemory
        ? proto::Write(wire::Frame::kOfferMemory, wire::OfferMemory(), announcement_)
        : proto::Write(wire::Frame::kUseMemory, wire::UseMemory(), announcement_);
  }
}

// If the socket is full, the peer has yet to read UseMemory or an earlier wake-up.
void RingTransport::WakePeer() {
  static constexpr std::string_view kAnyByte("\0", 1);
  if (writes_memory_) socket_->Write({&kAnyByte, 1});
}

}  // namespace objwire::io
