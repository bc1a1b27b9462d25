// Writing and reading protobuf's wire format in contiguous memory.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "objwire/runtime/internal/pages.h"

namespace objwire::proto {

enum class WireType : std::uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kStartGroup = 3,
  kEndGroup = 4,
  kFixed32 = 5
};

constexpr std::uint32_t Tag(std::size_t field, WireType type) {
  return static_cast<std::uint32_t>(field << 3) | static_cast<std::uint32_t>(type);
}

inline constexpr std::size_t kMaxVarintBytes = 10;

inline std::uint8_t* PutVarint(std::uint8_t* at, std::uint64_t number) {
  return google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, at);
}

// Returns the end. A few bytes are not worth a call.
[[gnu::always_inline]] inline std::uint8_t* CopyBytes(std::uint8_t* to, std::string_view bytes) {
  const std::size_t size = bytes.size();
  const auto both_ends = [&]<std::size_t kWidth>() {
    std::memcpy(to, bytes.data(), kWidth);
    std::memcpy(to + size - kWidth, bytes.data() + size - kWidth, kWidth);
  };
  if (size > 32) {
    std::memcpy(to, bytes.data(), size);
  } else if (size >= 16) {
    both_ends.operator()<16>();
  } else if (size >= 8) {
    both_ends.operator()<8>();
  } else if (size >= 4) {
    both_ends.operator()<4>();
  } else {
    for (std::size_t i = 0; i < size; ++i) to[i] = bytes[i];
  }
  return to + size;
}

// Growable bytes that are never zeroed.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { capacity_ < kSpareBytes ? std::free(data_) : KeepSpare(); }

  // Fresh pages cost more than copying into them, so a few large buffers are kept for reuse. This
  // frees those that have lain for a second, or all, and the same among the pages of blocks.
  using Spares = internal::Pages::Spares;
  static void FreeSpares(Spares which);

  std::uint8_t* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_}; }

  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  // Empties it, and frees its memory if that is more than `keep`.
  void Clear(std::size_t keep = SIZE_MAX) {
    size_ = 0;
    if (capacity_ > keep) *this = Buffer();
  }
  void DropFront(std::size_t bytes);

  // Room for `bytes` more; write there, then Commit the end of what was written.
  std::uint8_t* Reserve(std::size_t bytes) {
    if (capacity_ - size_ < bytes) [[unlikely]]
      Grow(bytes);
    return data_ + size_;
  }
  void Commit(const std::uint8_t* end) { size_ = end - data_; }

  void Append(std::string_view bytes) {
    if (!bytes.empty()) Commit(CopyBytes(Reserve(bytes.size()), bytes));
  }
  void Varint(std::uint64_t number) { Commit(PutVarint(Reserve(kMaxVarintBytes), number)); }
  void Fixed64(std::uint64_t bits) {
    Commit(google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(bits, Reserve(8)));
  }
  void Fixed32(std::uint32_t bits) {
    Commit(google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(bits, Reserve(4)));
  }
  void Delimited(std::string_view bytes) {
    Varint(bytes.size());
    Append(bytes);
  }

  // For delimited content whose length is not known yet: Open, write it, Close.
  std::size_t Open() {
    Reserve(1);
    return ++size_;
  }
  void Close(std::size_t start) {
    if (size_ - start >= 0x80) [[unlikely]]
      return CloseLong(start);
    data_[start - 1] = static_cast<std::uint8_t>(size_ - start);
  }

 private:
  static constexpr std::size_t kSpareBytes = std::size_t{256} << 10;

  void KeepSpare();
  void Grow(std::size_t more);
  void CloseLong(std::size_t start);

  std::uint8_t* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Throws kProtocolError for bytes that end early or are not protobuf. Two pointers, so that a
// nested message costs nothing to enter.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : at_(reinterpret_cast<const std::uint8_t*>(bytes.data())), end_(at_ + bytes.size()) {}

  bool done() const { return at_ == end_; }
  std::size_t left() const { return end_ - at_; }

  // Passes over the next byte if it is `wanted`.
  bool TakeByte(std::uint8_t wanted) {
    if (at_ == end_ || *at_ != wanted) return false;
    ++at_;
    return true;
  }
  std::uint64_t Varint() {
    if (at_ != end_ && *at_ < 0x80) [[likely]]
      return *at_++;
    std::uint64_t number = 0;
    const std::uint8_t* const last = at_ + std::min(left(), kMaxVarintBytes);
    for (unsigned shift = 0; at_ != last; shift += 7) {
      const std::uint8_t byte = *at_++;
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    ThrowMalformed();
  }
  std::uint64_t Fixed64() {
    std::uint64_t bits = 0;
    static_cast<void>(
        google::protobuf::io::CodedInputStream::ReadLittleEndian64FromArray(Take(8), &bits));
    return bits;
  }
  std::uint32_t Fixed32() {
    std::uint32_t bits = 0;
    static_cast<void>(
        google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(Take(4), &bits));
    return bits;
  }
  std::string_view Delimited() {
    const std::uint64_t size = Varint();
    return {reinterpret_cast<const char*>(Take(size)), size};
  }
  // Passes over the value that follows `tag`.
  void Skip(std::uint64_t tag) {
    switch (tag <= UINT32_MAX ? static_cast<WireType>(tag & 7) : WireType::kEndGroup) {
      case WireType::kVarint:
        return void(Varint());
      case WireType::kFixed64:
        return void(Take(8));
      case WireType::kDelimited:
        return void(Delimited());
      case WireType::kFixed32:
        return void(Take(4));
      default:
        return SkipGroup(tag);
    }
  }
  // Passes over what comes next, for as long as that is field `number`, which is below 16.
  void SkipField(unsigned number) {
    while (at_ != end_ && *at_ >> 3 == number) Skip(*at_++);
  }

  [[noreturn]] static void ThrowMalformed();

 private:
  void SkipGroup(std::uint64_t tag, int depth = 0);
  const std::uint8_t* Take(std::uint64_t bytes) {
    if (bytes > left()) [[unlikely]]
      ThrowMalformed();
    return std::exchange(at_, at_ + bytes);
  }

  const std::uint8_t* at_;
  const std::uint8_t* end_;
};

}  // namespace objwire::proto
