#include "objwire/runtime/internal/block.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "objwire/runtime/internal/pages.h"

namespace objwire {

Readers::Readers(std::vector<std::uint64_t> connections) {
  if (connections.empty()) return;
  std::ranges::sort(connections);
  connections.erase(std::ranges::unique(connections).begin(), connections.end());
  sorted_ = std::make_shared<const std::vector<std::uint64_t>>(std::move(connections));
}

bool Readers::Includes(std::uint64_t connection) const {
  return !empty() && std::ranges::binary_search(*sorted_, connection);
}

bool Readers::Includes(const Readers& others) const {
  return others.empty() || (!empty() && std::ranges::includes(*sorted_, *others.sorted_));
}

namespace internal {

Block* Block::Make(std::size_t inline_bytes) {
  static_assert(sizeof(Block) <= kAlignment);
  void* const memory = operator new(kAlignment + inline_bytes, std::align_val_t{kAlignment});
  auto* const block = ::new (memory) Block;
  block->data_ = static_cast<char*>(memory) + kAlignment;
  return block;
}

void Block::Destroy() {
  if (pages_ != nullptr) Pages::Recycle(std::move(pages_));
  this->~Block();
  operator delete(this, std::align_val_t{kAlignment});
}

BlockPtr Block::Allocate(std::size_t size, const Readers& readers) {
  auto block = BlockPtr::Adopt(Make(size < kLarge ? size : 0));
  block->size_ = size;
  if (size >= kLarge) {
    block->pages_ = Pages::Take(size, readers);
    block->data_ = block->pages_->data();
  }
  return block;
}

BlockPtr Block::Copy(std::string_view bytes, const Readers& readers) {
  BlockPtr block = Allocate(bytes.size(), readers);
  CopyLarge(block->data_, bytes);
  return block;
}

BlockPtr Block::Over(std::string_view bytes, Origin origin, std::shared_ptr<const void> owner) {
  auto block = BlockPtr::Adopt(Make(0));
  block->origin_ = origin;
  block->data_ = const_cast<char*>(bytes.data());
  block->size_ = bytes.size();
  block->owner_ = std::move(owner);
  return block;
}

const Readers& Block::readers() const {
  static const Readers kNone;
  return pages_ != nullptr ? pages_->readers() : kNone;
}

bool Block::writable() const {
  return origin_ == Origin::kOwn && count_.load(std::memory_order_acquire) == 1 &&
         (pages_ == nullptr || !pages_->retired());
}

// On AMD's Zen 3, glibc's copy is several times slower if the target lies a few bytes further into
// its page than the source, as malloc's large chunks do. Short copies take another path.
std::size_t BestCopyStep(const void* to, const void* from) {
  const std::uintptr_t ahead =
      (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % 4096;
  return ahead != 0 && ahead < 64 ? 2048 : SIZE_MAX;
}

void CopyLarge(void* to, std::string_view from) {
  const std::size_t step = BestCopyStep(to, from.data());
  for (auto* next = static_cast<char*>(to); !from.empty();) {
    const std::size_t size = std::min(step, from.size());
    std::memcpy(next, from.data(), size);
    next += size;
    from.remove_prefix(size);
  }
}

void PreferHugePages(void* start, std::size_t size) {
  if (size < std::size_t{4} << 20) return;
  // From the start of its first page, so that the mapping stays whole and can still be moved.
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(start) % getpagesize();
  madvise(static_cast<char*>(start) - lead, size + lead, MADV_HUGEPAGE);
}

}  // namespace internal
}  // namespace objwire
