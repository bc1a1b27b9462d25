// The memory behind an array, or behind a large run of bytes on its way to another process.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "objwire/runtime/internal/counted.h"

namespace objwire {

// The processes of this host that an array is made for; client/readers.h has the ways to name them.
// It is empty if there are none that could share memory with this one.
class Readers {
 public:
  Readers() = default;
  // For the library. Each number stands for one connection, and is never used for another.
  explicit Readers(std::vector<std::uint64_t> connections);

  bool empty() const { return sorted_ == nullptr; }
  std::span<const std::uint64_t> connections() const {
    return empty() ? std::span<const std::uint64_t>() : *sorted_;
  }
  bool Includes(std::uint64_t connection) const;
  bool Includes(const Readers& others) const;

 private:
  std::shared_ptr<const std::vector<std::uint64_t>> sorted_;
};

namespace internal {

class Block;
class Pages;
using BlockPtr = Counted<Block>;

// Counted, and thread-safe. Only its one holder may write to it, so what is shared never changes.
class Block {
 public:
  // From this size on a block has pooled pages of its own, and travels beside its message.
  static constexpr std::size_t kLarge = std::size_t{32} << 10;
  static constexpr std::size_t kAlignment = 64;

  enum class Origin : std::uint8_t {
    kOwn,
    kPeer,      // Mapped read-only. Its owner could still change it, so it is never parsed.
    kBorrowed,  // The program may change it later, so whoever keeps or sends it takes a copy.
  };

  // Its content is unspecified. A large one is in memory that `readers` can map.
  static BlockPtr Allocate(std::size_t size, const Readers& readers = {});
  static BlockPtr Copy(std::string_view bytes, const Readers& readers = {});
  // `owner` keeps `bytes` alive. It is dropped by the last holder, which may be doing I/O.
  static BlockPtr Over(std::string_view bytes, Origin origin, std::shared_ptr<const void> owner);

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }
  Origin origin() const { return origin_; }
  // Null unless Allocate gave it pages.
  const std::shared_ptr<Pages>& pages() const { return pages_; }
  const Readers& readers() const;
  // Whether the caller, who holds a count, is the only one that could see a change.
  bool writable() const;

  void Retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  void Release() {
    if (count_.fetch_sub(1, std::memory_order_acq_rel) == 1) Destroy();
  }

 private:
  static Block* Make(std::size_t inline_bytes);
  void Destroy();

  std::atomic<std::uint32_t> count_{1};
  Origin origin_ = Origin::kOwn;
  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::shared_ptr<Pages> pages_;
  std::shared_ptr<const void> owner_;
};

// As memcpy, but at full speed however the two are aligned to each other.
void CopyLarge(void* to, std::string_view from);
// How many bytes one memcpy between these two should move at most.
std::size_t BestCopyStep(const void* to, const void* from);
// For memory that is about to be written for the first time. It makes large ranges cheaper to
// touch.
void PreferHugePages(void* start, std::size_t size);

}  // namespace internal
}  // namespace objwire
