#include "objwire/runtime/array.h"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace objwire {
namespace {

using internal::Block;

struct DtypeFacts {
  std::string_view name;
  std::size_t size;
};

// In the order of Dtype.
constexpr auto kDtypes = std::to_array<DtypeFacts>({{"bool", 1},
                                                    {"int8", 1},
                                                    {"int16", 2},
                                                    {"int32", 4},
                                                    {"int64", 8},
                                                    {"uint8", 1},
                                                    {"uint16", 2},
                                                    {"uint32", 4},
                                                    {"uint64", 8},
                                                    {"float16", 2},
                                                    {"float32", 4},
                                                    {"float64", 8},
                                                    {"complex64", 8},
                                                    {"complex128", 16}});

std::string SpellShape(Dtype dtype, const Extents& shape) {
  std::string text = std::string(ToString(dtype)) + '[';
  for (const std::size_t& length : shape)
    text += (&length != shape.data() ? ", " : "") + std::to_string(length);
  return text + ']';
}

std::size_t BytesFor(Dtype dtype, const Extents& shape) {
  if (shape.size() > AnyArray::kMostDimensions)
    throw Error(Code::kTooLarge, "an array may have at most 64 dimensions");
  // An empty dimension does not excuse the others, as a reader's strides multiply them all.
  auto bytes = static_cast<std::ptrdiff_t>(SizeOf(dtype));
  for (const std::size_t length : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::size_t>(length, 1), &bytes))
      throw Error(Code::kTooLarge, "the shape of " + SpellShape(dtype, shape) + " overflows");
  }
  return std::ranges::contains(shape, 0) ? 0 : bytes;
}

}  // namespace

std::string_view ToString(Dtype dtype) { return kDtypes.at(static_cast<int>(dtype) - 1).name; }

std::optional<Dtype> DtypeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kDtypes, name, &DtypeFacts::name);
  return found != kDtypes.end() ? std::optional(static_cast<Dtype>(found - kDtypes.begin() + 1))
                                : std::nullopt;
}

std::size_t SizeOf(Dtype dtype) { return kDtypes.at(static_cast<int>(dtype) - 1).size; }
std::string ToString(const AnyArray& array) { return SpellShape(array.dtype(), array.shape()); }

AnyArray::AnyArray(Dtype dtype, Extents shape) : AnyArray(For({}, dtype, std::move(shape))) {
  std::ranges::fill(mutable_bytes(), 0);
}

AnyArray::AnyArray(Dtype dtype, Extents shape, internal::BlockPtr block)
    : block_(std::move(block)), dtype_(dtype) {
  if (const std::size_t wanted = BytesFor(dtype, shape); wanted != bytes().size()) {
    throw Error(Code::kBadArguments, "an array of " + SpellShape(dtype, shape) + " needs " +
                                         std::to_string(wanted) + " bytes, but has " +
                                         std::to_string(bytes().size()));
  }
  shape_ = std::make_shared<const Extents>(std::move(shape));
}

AnyArray AnyArray::For(const Readers& readers, Dtype dtype, Extents shape) {
  // The kernel would grant shared memory of any size, and end the process when it is filled.
  static const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
  const std::size_t bytes = BytesFor(dtype, shape);
  if (bytes > memory) {
    throw Error(Code::kTooLarge,
                "an array of " + SpellShape(dtype, shape) + " is larger than this host's memory");
  }
  internal::BlockPtr block = Block::Allocate(bytes, readers);
  return {dtype, std::move(shape), std::move(block)};
}

const Extents& AnyArray::shape() const {
  static const auto* const kEmpty = new Extents{0};
  return shape_ != nullptr ? *shape_ : *kEmpty;
}

std::span<char> AnyArray::mutable_bytes() {
  if (!block_) return {};
  // What is written next may be meant for anybody, so the copy is private.
  if (!block_->writable()) block_ = Block::Copy(block_->view());
  return {block_->data(), block_->size()};
}

}  // namespace objwire
