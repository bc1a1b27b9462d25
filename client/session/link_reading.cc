// How a Link reads: from its socket, or from its ring, with the socket as a bell.
#include <sys/socket.h>

#include "objwire/client/session/link_waits.h"

namespace objwire::session {
namespace {

using std::memory_order_relaxed;

bool MayRetry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void Link::AwaitInput() {
  if (ended() || resting_ || std::exchange(awaiting_input_, true)) return;
  waits_->socket.async_wait(io::Socket::wait_read, [self = Self()](asio::error_code /*error*/) {
    self->awaiting_input_ = false;
    if (!self->ended() && !self->resting_) self->ReadSocket();
    self->AwaitInput();
  });
}

bool Link::Poll() {
  if (resting_) return false;
  if (!reads_ring_.load(memory_order_relaxed)) return ReadSocket();
  return rings_->HasInput() && ReadRing();
}

// The rest of a frame is read in place; the room for it grows only as fast as bytes arrive.
std::span<char> Link::RoomToRead() {
  std::span<char> shared = scheduler_->read_buffer();
  if (rested_) shared = shared.first(io::Rings::kRecordBytes);
  if (partial_.empty() || tls_ != nullptr) return shared;
  const std::size_t room = std::max(
      io::Rings::kRecordBytes, std::min(awaited_bytes() - partial_.size(), 8 * partial_.size()));
  return {reinterpret_cast<char*>(partial_.Reserve(room)), room};
}

bool Link::ReadSocket() {
  const std::span<char> into = reads_ring_ ? scheduler_->read_buffer() : RoomToRead();
  const ssize_t size = takes_descriptors_ ? passing_.Receive(socket_, into)
                                          : recv(socket_, into.data(), into.size(), 0);
  if (size < 0 && MayRetry()) return false;

  const int error = errno;

  if (reads_ring_) {
    AnswerBell(size <= 0);
  } else if (size > 0) {
    scheduler_->NoteInput(this);
    Consume({into.data(), static_cast<std::size_t>(size)});
    if (offers_memory_ && !offered_) OfferMemoryIfBusy(size);
  }
  if (size <= 0) {
    End(Error(Code::kPeerLost,
              size == 0 ? "the peer went away" : std::generic_category().message(error)));
  }
  return true;
}

void Link::AnswerBell(bool peer_hung_up) {
  scheduler_->Rouse(this);
  if (blocked_ && writes_ring_) {
    blocked_ = false;
    Flush();
  }
  // What it wrote before it left still counts, but no more than a ring can hold.
  const std::uint64_t enough = bytes_in_ + (peer_hung_up ? io::Rings::kRingBytes : 1);
  while (bytes_in_ < enough && !ended() && rings_->HasInput() && ReadRing()) {
  }
}

bool Link::ReadRing() {
  const std::span<char> into = RoomToRead();
  io::Rings::Moved moved;
  try {
    moved = rings_->Read(into);
  } catch (const Error& damage) {
    Cut(damage);
  }
  if (moved.wake_peer) RingBell();
  if (moved.bytes == 0) return false;
  scheduler_->NoteRingInput(this);
  Consume({into.data(), moved.bytes});
  return true;
}

// The link outlives this even if it ends, as the wait on its socket, or its rest, holds it.
void Link::Consume(std::string_view bytes) {
  bytes_in_.store(bytes_in_.load(memory_order_relaxed) + bytes.size(), memory_order_relaxed);
  const bool on_socket = !reads_ring_.load(memory_order_relaxed);
  if (partial_.empty() && tls_ == nullptr) [[likely]] {
    partial_.Append(bytes.substr(Receive(bytes, io::LateNow())));
  } else {
    if (tls_ == nullptr) {
      partial_.Commit(reinterpret_cast<const std::uint8_t*>(bytes.data() + bytes.size()));
    } else if (const Result<void> plain = Try([&] { tls_->Decrypt(bytes, partial_); });
               !plain.ok()) {
      return End(plain.error());
    } else if (tls_->HasOutput()) {
      Flush();
    }
    partial_.DropFront(Receive(partial_.view(), io::LateNow()));
    if (partial_.empty()) partial_.Clear(kKeptBufferBytes);
  }
  // Whatever follows UseMemory on the socket is only the bell.
  if (ended() || (on_socket && reads_ring_.load(memory_order_relaxed))) partial_ = {};
  NoteUnparsed(partial_.capacity());
  if (const std::optional<Clock::duration> owed = TakeRestOwed()) [[unlikely]]
    Rest(*owed);
}

void Link::Rest(Clock::duration time) {
  rested_ = time > Clock::duration::zero();
  if (!rested_ || ended() || std::exchange(resting_, true)) return;
  scheduler_->Lead(
      [self = Self()] {
        self->resting_ = false;
        if (self->reads_ring_ && !self->ended()) self->scheduler_->Rouse(self.get());
        self->AwaitInput();
      },
      time);
}

void Link::OfferMemoryIfBusy(std::size_t bytes) {
  // Some hundreds of small reads in this time, or a few dozen large ones.
  constexpr std::chrono::milliseconds kSpell{100};
  constexpr std::uint32_t kBusy = 512;
  if (const Clock::time_point now = io::CoarseNow(); now - bustle_since_ > kSpell)
    std::tie(bustle_since_, bustle_) = std::pair(now, 0);
  bustle_ += std::min<std::size_t>(1 + bytes / 32, 32);
  if (bustle_ < kBusy || !open() || !peer_shares_memory()) return;
  offered_ = true;
  io::Descriptor memory;
  rings_ = io::Rings::Create(memory);
  if (rings_ != nullptr && passing_.Queue(std::move(memory)))
    SendControl(wire::Frame::kOfferMemory, wire::OfferMemory());
}

void Link::OnOfferMemory() {
  if (offers_memory_ || std::exchange(offered_, true))
    throw Error(Code::kProtocolError, "the peer offered memory out of turn");
  rings_ = io::Rings::Attach(passing_.Take());
  if (rings_ == nullptr) return;
  wants_ring_ = true;
  Flush();
}

void Link::OnUseMemory() {
  if (rings_ == nullptr || reads_ring_)
    throw Error(Code::kProtocolError, "the peer moved to memory that is not shared");
  reads_ring_ = true;
  scheduler_->Forget(this);
  scheduler_->Rouse(this);
  if (!offers_memory_) return;
  wants_ring_ = true;
  Flush();
}

void Link::OnIntroduce(const wire::Introduce& introduction) {
  // With no room for the socket, the other node finds it closed, and goes through the broker.
  if (io::Descriptor socket = passing_.Take(); socket && events_ != nullptr)
    events_->introduced(introduction, std::move(socket));
}

}  // namespace objwire::session
