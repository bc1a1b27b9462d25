#include "objwire/proto/buffer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <new>
#include <span>

#include "objwire/runtime/error.h"

namespace objwire::proto {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kLargestSpare = std::size_t{128} << 20;

struct Spare {
  std::uint8_t* data = nullptr;
  std::size_t capacity = 0;
  Clock::time_point since;
};

// Nobody waits for the mutex: a buffer can do without, and after a fork it may be held for ever.
constinit std::mutex spares_mutex;
constinit std::array<Spare, 4> spares;

}  // namespace

void Buffer::KeepSpare() {
  Spare unwanted{data_, capacity_, Clock::now()};
  if (const std::unique_lock lock(spares_mutex, std::try_to_lock);
      lock && capacity_ <= kLargestSpare) {
    Spare& smallest = *std::ranges::min_element(spares, {}, &Spare::capacity);
    if (smallest.capacity < capacity_) std::swap(smallest, unwanted);
  }
  std::free(unwanted.data);
}

void Buffer::FreeSpares(Spares which) {
  internal::Pages::FreeSpares(which);
  const std::unique_lock lock(spares_mutex, std::try_to_lock);
  if (!lock) return;
  for (Spare& spare : spares) {
    if (spare.data != nullptr &&
        (which == Spares::kAll || Clock::now() - spare.since > std::chrono::seconds(1)))
      std::free(std::exchange(spare, {}).data);
  }
}

void Buffer::Grow(std::size_t more) {
  const std::size_t capacity = std::max({size_ + more, 2 * capacity_, std::size_t{56}});
  if (capacity >= kSpareBytes) {
    // The largest, as it may have to grow on, unless that would be mostly waste.
    std::unique_lock lock(spares_mutex, std::try_to_lock);
    Spare* best = nullptr;
    for (Spare& spare : std::span(spares).first(lock ? spares.size() : 0)) {
      if (spare.capacity >= size_ + more && spare.capacity <= 16 * capacity &&
          (best == nullptr || spare.capacity > best->capacity))
        best = &spare;
    }
    if (best != nullptr) {
      const Spare taken = std::exchange(*best, {});
      lock.unlock();
      std::copy_n(data_, size_, taken.data);
      std::free(std::exchange(data_, taken.data));
      capacity_ = taken.capacity;
      return;
    }
  }
  void* const grown = std::realloc(data_, capacity);
  if (grown == nullptr) throw std::bad_alloc();
  data_ = static_cast<std::uint8_t*>(grown);
  internal::PreferHugePages(data_, capacity);
  capacity_ = capacity;
}

void Buffer::DropFront(std::size_t bytes) {
  size_ -= bytes;
  if (bytes != 0 && size_ != 0) std::memmove(data_, data_ + bytes, size_);
}

void Buffer::CloseLong(std::size_t start) {
  const std::size_t length = size_ - start;
  const std::size_t extra = google::protobuf::io::CodedOutputStream::VarintSize64(length) - 1;
  Reserve(extra);
  std::memmove(data_ + start + extra, data_ + start, length);
  PutVarint(data_ + start - 1, length);
  size_ += extra;
}

void Reader::SkipGroup(std::uint64_t tag, int depth) {
  constexpr int kDeepest = 100;
  const auto starts_group = [](std::uint64_t one) {
    return static_cast<WireType>(one & 7) == WireType::kStartGroup;
  };
  // Past 32 bits, stock protobuf would drop the high ones, and take the tag for another field's.
  if (tag > UINT32_MAX || !starts_group(tag) || depth == kDeepest) ThrowMalformed();
  for (std::uint64_t inner = 0; (inner = Varint()) != Tag(tag >> 3, WireType::kEndGroup);)
    starts_group(inner) ? SkipGroup(inner, depth + 1) : Skip(inner);
}

void Reader::ThrowMalformed() { throw Error(Code::kProtocolError, "malformed protobuf data"); }

}  // namespace objwire::proto
