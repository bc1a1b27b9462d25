#include "objwire/client/io/rings.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "objwire/runtime/error.h"

namespace objwire::io {
namespace {

using std::memory_order_relaxed;

constexpr std::size_t kLine = 64;
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::size_t kClearedAhead = 4 * kLine;

std::size_t RecordSize(std::size_t bytes) {
  return (kLengthBytes + bytes + kLine - 1) / kLine * kLine;
}

// ThreadSanitizer cannot see that two mappings in one process are the same memory.
void TellSanitizer() {
#ifdef __SANITIZE_THREAD__
  static std::atomic<int> handovers = 0;
  ++handovers;
#endif
}

}  // namespace

std::unique_ptr<Rings> Rings::Create(Descriptor& memory) {
  // Going past the limit on a file's size would raise SIGXFSZ.
  if (rlimit size{}; getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < kMemoryBytes)
    return nullptr;
  memory = Descriptor(memfd_create("objwire", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || fallocate(memory.get(), 0, 0, kMemoryBytes) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    return nullptr;
  return Map(memory, true);
}

std::optional<std::size_t> SizeIfSealed(const Descriptor& memory) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  struct stat status{};
  struct statfs system{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memory.get(), &status) != 0 ||
      fstatfs(memory.get(), &system) != 0 || system.f_type != TMPFS_MAGIC)
    return std::nullopt;
  return status.st_size;
}

std::unique_ptr<Rings> Rings::Attach(const Descriptor& memory) {
  return SizeIfSealed(memory) == kMemoryBytes ? Map(memory, false) : nullptr;
}

std::unique_ptr<Rings> Rings::Map(const Descriptor& memory, bool maker) {
  void* const start = mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                           memory.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, kMemoryBytes, MADV_DONTFORK);
  return std::unique_ptr<Rings>(new Rings(static_cast<char*>(start), maker));
}

Rings::Rings(char* memory, bool maker)
    : memory_(memory),
      in_header_(reinterpret_cast<Header*>(memory)[maker ? 1 : 0]),
      out_header_(reinterpret_cast<Header*>(memory)[maker ? 0 : 1]),
      in_(memory + kMemoryBytes - (maker ? 1 : 2) * kRingBytes),
      out_(memory + kMemoryBytes - (maker ? 2 : 1) * kRingBytes) {}

Rings::~Rings() {
  if (forks_ == ForkCount()) munmap(memory_, kMemoryBytes);
}

Rings::Moved Rings::Read(std::span<char> into) {
  Moved moved;
  for (std::uint64_t length = 0;
       (length = LengthAt(in_, read_).load(std::memory_order_acquire)) != 0;) {
    const std::size_t offset = read_ % kRingBytes + kLengthBytes;
    if (length > kRecordBytes - kLengthBytes || offset + length > kRingBytes)
      throw Error(Code::kProtocolError, "the peer has damaged the shared memory");
    if (length > into.size() - moved.bytes) break;
    std::memcpy(into.data() + moved.bytes, in_ + offset, length);
    moved.bytes += length;
    read_ += RecordSize(length);
  }
  TellSanitizer();
  if (read_ - announced_ >= kRingBytes / 8) {
    in_header_.consumed = announced_ = read_;
    moved.wake_peer = in_header_.writer_waiting != 0 && in_header_.writer_waiting.exchange(0) != 0;
  }
  return moved;
}

// A false `consumed` can only make this side write over what the peer has yet to read.
bool Rings::HasRoom(std::size_t bytes) {
  const auto fits = [&] {
    return written_ - consumed_ <= kRingBytes - bytes - kClearedAhead - kLine;
  };
  if (fits()) [[likely]]
    return true;
  consumed_ = out_header_.consumed;
  if (fits()) return true;
  out_header_.writer_waiting = 1;
  consumed_ = out_header_.consumed;
  return fits();
}

Rings::Moved Rings::Write(Pieces pieces) {
  const std::size_t size = SizeOf(pieces);
  TellSanitizer();
  Moved moved;
  auto next = pieces.begin();
  for (std::string_view bytes; moved.bytes < size;) {
    while (bytes.empty()) bytes = *next++;
    const std::size_t offset = written_ % kRingBytes;
    const std::size_t length =
        std::min(bytes.size(), std::min(kRecordBytes, kRingBytes - offset) - kLengthBytes);
    if (!HasRoom(RecordSize(length))) break;
    const std::uint64_t start = std::exchange(written_, written_ + RecordSize(length));
    if (written_ > cleared_) LengthAt(out_, cleared_ = written_).store(0, memory_order_relaxed);
    std::memcpy(out_ + offset + kLengthBytes, bytes.data(), length);
    bytes.remove_prefix(length);
    moved.bytes += length;
    // The last is ordered before the look at `reader_asleep`.
    LengthAt(out_, start)
        .store(length, moved.bytes < size ? std::memory_order_release : std::memory_order_seq_cst);
  }
  if (moved.bytes == 0) return moved;
  moved.wake_peer = (moved.bytes < size || out_header_.reader_asleep != 0) &&
                    out_header_.reader_asleep.exchange(0) != 0;
  // Now, while the peer is busy with this message, rather than on the way of the next.
  while (cleared_ < written_ + kClearedAhead)
    LengthAt(out_, cleared_ += kLine).store(0, memory_order_relaxed);
  if (const int core = sched_getcpu(); core != core_)
    out_header_.writers_core.store(core_ = core, memory_order_relaxed);
  return moved;
}

bool Rings::RequestWakeUp() {
  in_header_.reader_asleep = 1;
  return LengthAt(in_, read_).load() == 0;
}

bool Rings::PeerSharesCore() const {
  return in_header_.writers_core.load(memory_order_relaxed) == sched_getcpu();
}

}  // namespace objwire::io
