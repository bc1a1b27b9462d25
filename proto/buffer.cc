#include "objwire/proto/buffer.h"

#include <algorithm>
#include <new>

#include "objwire/runtime/error.h"

namespace objwire::proto {

void Buffer::Grow(std::size_t more) {
  const std::size_t capacity = std::max({size_ + more, 2 * capacity_, std::size_t{56}});
  void* const grown = std::realloc(data_, capacity);
  if (grown == nullptr) throw std::bad_alloc();
  data_ = static_cast<std::uint8_t*>(grown);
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

void Reader::Skip(std::uint64_t tag) {
  switch (static_cast<WireType>(tag & 7)) {
    case WireType::kVarint:
      Varint();
      return;
    case WireType::kFixed64:
      Take(8);
      return;
    case WireType::kDelimited:
      Delimited();
      return;
    case WireType::kFixed32:
      Take(4);
      return;
  }
  ThrowMalformed();
}

void Reader::ThrowMalformed() { throw Error(Code::kProtocol, "malformed protobuf data"); }

}  // namespace objwire::proto
