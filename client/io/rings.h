// Two byte streams between two processes, in shared memory.
//
// The memory is a Header for each direction, in the first 4 KiB, and then the two rings; the side
// that made it writes the first. A ring holds records that start on multiples of 64 bytes: a 64-bit
// length, and that many bytes, which never wrap. A length of 0 means that no record is there yet,
// so the writer clears the next record's before it sets this one's. A small message thus costs the
// reader one cache miss.
//
// A side that finds its ring empty, or full, says so in the Header and then looks again, so the
// other side either sees the request for a wake-up or has made it needless.
//
// Nothing in the memory is trusted: each side keeps its own positions, and copies bytes out before
// they are parsed.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "objwire/client/io/transport.h"

namespace objwire::io {

// Empty for memory that could shrink, or run out of huge pages. Mapping that would let the peer
// raise SIGBUS here.
std::optional<std::size_t> SizeIfSealed(const Descriptor& memory);

// One thread at a time may read, and one may write.
class Rings {
 public:
  static constexpr std::size_t kRingBytes = std::size_t{512} << 10;
  static constexpr std::size_t kRecordBytes = std::size_t{16} << 10;
  static constexpr std::size_t kMemoryBytes = 4096 + 2 * kRingBytes;

  // Both give null if the memory cannot be had, or is not safe to map.
  static std::unique_ptr<Rings> Create(Descriptor& memory);
  static std::unique_ptr<Rings> Attach(const Descriptor& memory);
  Rings(const Rings&) = delete;
  Rings& operator=(const Rings&) = delete;
  ~Rings();

  struct Moved {
    std::size_t bytes = 0;
    bool wake_peer = false;  // It is asleep, and waiting for this.
  };

  bool HasInput() const { return LengthAt(in_, read_).load(std::memory_order_acquire) != 0; }
  // Whole records, so `into` must have room for kRecordBytes. Throws kProtocolError.
  Moved Read(std::span<char> into);
  // As much as fits. If that is not all, the peer will want to wake this side once there is room.
  Moved Write(Pieces pieces);

  // Asks to be woken for the next record. False if one is there already.
  bool RequestWakeUp();
  // Whether the peer last wrote from the core that this thread is on.
  bool PeerSharesCore() const;

 private:
  struct Header {
    alignas(128) std::atomic<std::uint64_t> consumed;  // Brought up to date now and then.
    alignas(128) std::atomic<std::uint32_t> reader_asleep;
    std::atomic<std::uint32_t> writer_waiting;
    std::atomic<std::int32_t> writers_core;
  };

  Rings(char* memory, bool maker);
  static std::unique_ptr<Rings> Map(const Descriptor& memory, bool maker);
  static std::atomic_ref<std::uint64_t> LengthAt(char* ring, std::uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(ring + position % kRingBytes));
  }
  bool HasRoom(std::size_t bytes);

  char* const memory_;
  const std::uint32_t forks_ = ForkCount();
  Header& in_header_;
  Header& out_header_;
  char* const in_;
  char* const out_;

  std::uint64_t read_ = 0;
  std::uint64_t announced_ = 0;

  std::uint64_t written_ = 0;
  std::uint64_t cleared_ = 0;  // The lengths up to here are known to be 0.
  std::uint64_t consumed_ = 0;
  int core_ = -1;
};

}  // namespace objwire::io
