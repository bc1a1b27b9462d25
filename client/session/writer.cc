#include "objwire/client/session/writer.h"

#include <array>
#include <thread>

namespace objwire::session {
namespace {

using std::memory_order_relaxed;

// Output of this size is worth a write whatever may follow.
constexpr std::size_t kWorthASystemCall = std::size_t{32} << 10;
constexpr std::size_t kWorthARingRecord = 512;
// Sends from outside a batch that follow each other this closely are a burst. Its first few leave
// at once, and the rest share writes.
constexpr std::chrono::microseconds kBurstGap{20};
constexpr std::uint8_t kLoneWritesPerBurst = 4;
// TLS copies all that one write gives it.
constexpr std::size_t kMostGatheredBytes = std::size_t{1} << 20;
constexpr std::size_t kKeptBufferBytes = std::size_t{1} << 20;

}  // namespace

void Writer::Request(Urgency urgency, std::size_t bytes) {
  if (urgency == Urgency::kNow) return Flush();
  const bool in_memory = transport_.writes_memory();
  if (bytes >= (in_memory ? kWorthARingRecord : kWorthASystemCall) && !blocked()) return Flush();
  const io::Thread& thread = io::Thread::Current();
  if (urgency == Urgency::kWhenever || thread.doing_io_for != nullptr || scheduler_.InBatch(thread))
    return FlushSoon();
  if (in_memory) return Flush();
  const Clock::time_point now = io::Now();
  const bool in_burst = now - last_request_.load(memory_order_relaxed) <= kBurstGap;
  if (urgency == Urgency::kAwaited && (in_burst || flush_queued_.load(memory_order_relaxed)) &&
      thread.waits.ExpectsOneAt(now)) {
    last_request_.store(now, memory_order_relaxed);
    return FlushSoon();
  }
  const std::uint8_t lone_writes = in_burst ? lone_writes_.load(memory_order_relaxed) : 0;
  if (lone_writes == kLoneWritesPerBurst) {
    last_request_.store(now, memory_order_relaxed);
    FlushSoon();
    return scheduler_.EnsureIoThread();
  }
  lone_writes_.store(lone_writes + 1, memory_order_relaxed);
  Flush();
  last_request_.store(io::Now(), memory_order_relaxed);
}

// The I/O thread of another scheduler writes its own batch, which wakes no thread.
void Writer::FlushSoon() {
  if (flush_queued_.load(memory_order_relaxed) || flush_queued_.exchange(true)) return;
  const auto self = [this] { return std::shared_ptr<Flushable>(source_.KeepAlive(), this); };
  io::Scheduler* const own = io::Thread::Current().doing_io_for;
  if (own == nullptr || !own->FlushSoon(self())) scheduler_.FlushSoon(self());
}

void Writer::FlushQueued() {
  flush_queued_.store(false, memory_order_relaxed);
  Flush();
}

// The flag is cleared by the writer, so it counts even if it comes before `blocked_` is set.
void Writer::OnWritable() {
  writable_.store(true, memory_order_relaxed);
  Flush();
}

void Writer::Flush() {
  if (requests_.fetch_add(1, std::memory_order_acq_rel) != 0) return;
  WriteOnce();
  Finish();
}

void Writer::Finish() {
  std::uint64_t served = 1;
  while ((served = requests_.fetch_sub(served, std::memory_order_acq_rel) - served) != 0)
    WriteOnce();
  // Even while it is blocked: on a slow link it nearly always is.
  if (more_parts_.load(memory_order_relaxed) && more_parts_.exchange(false)) [[unlikely]] {
    source_.ContinueParts();
    FlushSoon();
    if (!scheduler_.InBatch(io::Thread::Current())) scheduler_.EnsureIoThread();
  }
}

void Writer::WriteOnce() {
  const bool writable = writable_.load(memory_order_relaxed) && writable_.exchange(false);
  if (blocked() && !writable) return;
  for (bool took = false;;) {
    if (written_ == sending_.bytes.size() && inserted_ == sending_.inserts.size()) {
      written_ = 0;
      sending_.bytes.Clear(kKeptBufferBytes);
      if (std::exchange(inserted_, 0) != 0) sending_.inserts.clear();
      if (std::exchange(took, true)) return;
      if (source_.TakeOutput(sending_)) more_parts_ = true;
      if (sending_.empty() && !writable) return;
    }
    WriteSome();
    if (blocked()) return;
  }
}

void Writer::WriteSome() {
  const std::string_view bytes = sending_.bytes.view();
  std::vector<Frames::Insert>& inserts = sending_.inserts;
  if (inserted_ == inserts.size()) [[likely]] {
    const std::string_view rest = bytes.substr(written_);
    written_ += Write({&rest, rest.empty() ? 0U : 1U});
    return;
  }
  std::array<std::string_view, io::kMostPieces> pieces;
  std::size_t count = 0;
  std::size_t size = 0;
  const auto add = [&](std::string_view piece) {
    if (!piece.empty()) size += (pieces.at(count++) = piece).size();
  };
  std::size_t from = written_;
  std::size_t next = inserted_;
  for (; next < inserts.size() && count + 3 <= pieces.size() && size < kMostGatheredBytes; ++next) {
    add(bytes.substr(from, inserts[next].at - from));
    add(inserts[next].data);
    from = inserts[next].at;
  }
  if (next == inserts.size()) add(bytes.substr(from));

  std::size_t left = Write({pieces.data(), count});
  for (; inserted_ < next; ++inserted_) {
    Frames::Insert& insert = inserts[inserted_];
    const std::size_t before = std::min(left, insert.at - written_);
    const std::size_t within = std::min(left - before, insert.data.size());
    written_ += before;
    insert.data.remove_prefix(within);
    left -= before + within;
    if (!insert.data.empty()) return;
    insert.owner = {};
  }
  written_ += left;
}

std::size_t Writer::Write(io::Pieces pieces) {
  const io::Untimed untimed(io::Thread::Current());
  const io::Transport::Written written = transport_.Write(pieces);
  blocked_.store(written.full, memory_order_relaxed);
  bytes_written_.store(bytes_written() + written.bytes, memory_order_relaxed);
  return written.bytes;
}

std::int64_t Writer::BytesDelivered() {
  const auto written = static_cast<std::int64_t>(bytes_written());
  if (std::uint64_t none = 0; !requests_.compare_exchange_strong(none, 1)) return written;
  const auto under_way = static_cast<std::int64_t>(transport_.BytesUnderWay());
  Finish();
  return written - under_way;
}

void Writer::Close() {
  // It stays the writer for good, so that no thread uses the transport after it is closed.
  for (std::uint64_t none = 0; !requests_.compare_exchange_weak(none, 1); none = 0)
    std::this_thread::yield();
  writable_ = true;
  WriteOnce();
  sending_ = {};
  written_ = inserted_ = 0;
}

}  // namespace objwire::session
