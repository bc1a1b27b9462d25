// How a Link writes, and when.
#include <sys/socket.h>

#include "objwire/client/session/link_waits.h"

namespace objwire::session {
namespace {

using std::memory_order_relaxed;

// Output of this size is worth a write whatever may follow.
constexpr std::size_t kWorthAWrite = std::size_t{32} << 10;
constexpr std::size_t kWorthARecord = 512;
// Sends that follow each other this closely, from outside the node's threads, share writes.
constexpr std::chrono::microseconds kBurstGap{20};

}  // namespace

void Link::WantWrite(Urgency urgency, std::size_t bytes) {
  const bool in_ring = writes_ring_.load(memory_order_relaxed);
  if (urgency == Urgency::kNow ||
      (bytes >= (in_ring ? kWorthARecord : kWorthAWrite) && !blocked_.load(memory_order_relaxed)))
    return Flush();
  if (flush_queued_.load(memory_order_relaxed)) return;
  const io::Thread& thread = io::Thread::Current();
  if (urgency != Urgency::kSoon || thread.leading != nullptr || scheduler_->InBatch(thread))
    return FlushSoon();
  if (in_ring) return Flush();
  if (Clock::now() - last_lone_write_.load(memory_order_relaxed) <= kBurstGap) return FlushSoon();
  Flush();
  last_lone_write_.store(Clock::now(), memory_order_relaxed);
}

// A leader of another lane writes its own batch, which wakes no thread.
void Link::FlushSoon() {
  if (flush_queued_.exchange(true)) return;
  io::Scheduler* const leading = io::Thread::Current().leading;
  if (leading == nullptr || !leading->FlushSoon(Self())) scheduler_->FlushSoon(Self());
}

// One thread writes at a time. Any other that comes meanwhile leaves its bytes to that one.
void Link::Flush() {
  if (flush_requests_.fetch_add(1, std::memory_order_acq_rel) != 0) return;
  WriteOnce();
  FinishWriting();
}

proto::Buffer* Link::ClaimWriter() {
  std::uint64_t idle = 0;
  if (tls_ != nullptr || !flush_requests_.compare_exchange_strong(idle, 1)) return nullptr;
  if (!blocked_ && sending_.empty() && !wants_ring_) return &sending_;
  FinishWriting();
  return nullptr;
}

void Link::WriteClaimed(std::string_view tail) {
  const std::size_t size = sending_.size() + tail.size();
  bytes_out_.store(bytes_out_.load(memory_order_relaxed) + size, memory_order_relaxed);
  if (!writes_ring_.load(memory_order_relaxed)) {
    written_ = std::max<ssize_t>(passing_.Send(socket_, sending_.view(), tail), 0);
  } else if (const io::Rings::Moved moved = rings_->Write(sending_.view(), tail);
             moved.bytes != 0) {
    written_ = moved.bytes;
    if (moved.wake_peer) RingBell();
  }
  const std::size_t of_tail = written_ - std::min(written_, sending_.size());
  written_ -= of_tail;
  sending_.Append(tail.substr(of_tail));
  WriteOnce();
  FinishWriting();
}

void Link::FinishWriting() {
  for (std::uint64_t handled = 1;
       (handled = flush_requests_.fetch_sub(handled, std::memory_order_acq_rel) - handled) != 0;) {
    WriteOnce();
  }
  if (more_parts_.load(memory_order_relaxed) && !blocked_ && more_parts_.exchange(false))
      [[unlikely]] {
    ContinueParts();
    FlushSoon();
  }
}

// Writes what it has and what is waiting now, or as much as there is room for.
void Link::WriteOnce() {
  if (blocked_.load(std::memory_order_acquire)) return;
  for (bool took = false;;) {
    if (written_ == sending_.size()) {
      if (std::exchange(ring_follows_, false)) [[unlikely]] {
        writes_ring_ = true;
        RingBell();  // In place of any that could not be rung before.
      }
      written_ = 0;
      sending_.Clear(kKeptBufferBytes);
      if (std::exchange(took, true) || !Refill()) return;
    }
    const std::string_view rest = sending_.view().substr(written_);
    if (!(writes_ring_.load(memory_order_relaxed) ? WriteRing(rest) : WriteSocket(rest))) return;
  }
}

bool Link::Refill() {
  if (TakeOutput(sending_)) more_parts_ = true;
  if (tls_ != nullptr) tls_->Encrypt(sending_);
  if (wants_ring_.load(std::memory_order_acquire)) [[unlikely]] {
    wants_ring_ = false;
    ring_follows_ = true;
    proto::Write(wire::Frame::kUseMemory, wire::UseMemory(), sending_);
  }
  bytes_out_.store(bytes_out_.load(memory_order_relaxed) + sending_.size(), memory_order_relaxed);
  return !sending_.empty();
}

bool Link::WriteSocket(std::string_view bytes) {
  const ssize_t sent = passing_.Send(socket_, bytes);
  if (sent >= 0 || errno == EINTR) [[likely]] {
    written_ += std::max<ssize_t>(sent, 0);
    return true;
  }
  if (errno != EAGAIN) {
    // The reading side ends the link, once it has read what the peer sent.
    shutdown(socket_, SHUT_RDWR);
    written_ = sending_.size();
    return true;
  }
  blocked_ = true;
  scheduler_->Lead([self = Self()] {
    if (self->ended()) return;
    self->waits_->socket.async_wait(io::Socket::wait_write, [self](asio::error_code /*error*/) {
      self->blocked_ = false;
      self->Flush();
    });
  });
  return false;
}

bool Link::WriteRing(std::string_view bytes) {
  const auto write = [&] {
    const io::Rings::Moved moved = rings_->Write(bytes);
    if (moved.wake_peer) RingBell();
    written_ += moved.bytes;
    return moved.bytes != 0;
  };
  if (write()) [[likely]]
    return true;
  // The bell for room could have come before the flag was up, so it looks once more.
  blocked_ = true;
  if (!write()) return false;
  blocked_ = false;
  return true;
}

// If the socket is full, the peer has enough bells to come.
void Link::RingBell() {
  if (writes_ring_) send(socket_, "", 1, MSG_NOSIGNAL);
}

}  // namespace objwire::session
