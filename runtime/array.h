// Numbers in any number of dimensions, which travel as the bytes that they are.
//
//   objwire::Array<std::uint16_t> frame({480, 640});
//   camera.Read(frame.mutable_data());
#pragma once

#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "objwire/runtime/error.h"
#include "objwire/runtime/internal/block.h"

namespace objwire {

// The type of an array's elements. The numbers are part of the wire protocol.
enum class Dtype : std::uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,  // It has no Array<T>, but passes through an AnyArray unchanged.
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

// As NumPy spells it, such as "uint16".
std::string_view ToString(Dtype dtype);
std::optional<Dtype> DtypeNamed(std::string_view name);
std::size_t SizeOf(Dtype dtype);

// The length of each dimension, outermost first. With none, an array has one element.
using Extents = std::vector<std::size_t>;

// An array whose dtype is known only at run time. The last index varies fastest.
//
// It is a value that is cheap to copy: copies share their elements until one of them is changed.
// As with a std::vector, threads may read one at once, but only one may change it.
class AnyArray {
 public:
  static constexpr std::size_t kMostDimensions = 64;

  AnyArray() = default;  // Of one dimension, with no elements.
  // Zeros. Throws kTooLarge for a shape that no memory could hold.
  AnyArray(Dtype dtype, Extents shape);
  // For the library. Throws kBadArguments unless `block` is exactly as long as the shape says.
  AnyArray(Dtype dtype, Extents shape, internal::BlockPtr block);
  // As Array::For.
  static AnyArray For(const Readers& readers, Dtype dtype, Extents shape);

  Dtype dtype() const { return dtype_; }
  const Extents& shape() const;
  std::size_t size() const { return bytes().size() / SizeOf(dtype_); }
  bool empty() const { return bytes().empty(); }
  std::string_view bytes() const { return block_ ? block_->view() : std::string_view(); }
  // Copies the elements first if anybody else has them, here or in another process. The result is
  // good for writing until this array is next copied, sent or emitted.
  std::span<char> mutable_bytes();
  // Whether the elements lie in another process's memory.
  bool shared() const { return block_ && block_->origin() == internal::Block::Origin::kPeer; }

  const internal::BlockPtr& block() const { return block_; }

  // Compares bits, so a NaN equals itself.
  friend bool operator==(const AnyArray& a, const AnyArray& b) {
    return a.dtype_ == b.dtype_ && a.shape() == b.shape() && a.bytes() == b.bytes();
  }

 protected:
  explicit AnyArray(Dtype dtype) : dtype_(dtype) {}

 private:
  internal::BlockPtr block_;
  std::shared_ptr<const Extents> shape_;  // Null for {0}.
  Dtype dtype_ = Dtype::kUint8;
};

// Such as "uint16[480, 640]".
std::string ToString(const AnyArray& array);

namespace internal {

template <class T>
constexpr Dtype DtypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return Dtype::kBool;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    const auto narrowest = static_cast<int>(std::is_signed_v<T> ? Dtype::kInt8 : Dtype::kUint8);
    return static_cast<Dtype>(narrowest + __builtin_ctz(sizeof(T)));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? Dtype::kFloat32 : Dtype::kFloat64;
  } else {
    static_assert(
        requires(const T& number) {
          requires std::is_floating_point_v<decltype(number.imag())> && sizeof(T) <= 16;
        }, "objwire: an Array holds integers, bool, float, double or std::complex");
    return sizeof(T) == 8 ? Dtype::kComplex64 : Dtype::kComplex128;
  }
}

}  // namespace internal

template <class T>
class Array : public AnyArray {
 public:
  using value_type = T;
  static constexpr Dtype kDtype = internal::DtypeOf<T>();

  Array() : AnyArray(kDtype) {}
  // Zeros.
  explicit Array(Extents shape) : AnyArray(kDtype, std::move(shape)) {}

  // One that reaches `readers` with no copy. Its elements are unspecified, so write them all. The
  // readers can see it from now on, even before it is sent.
  static Array For(const Readers& readers, Extents shape) {
    return From(AnyArray::For(readers, kDtype, std::move(shape)));
  }
  // Both have one dimension. The second takes the vector's memory over.
  static Array Copy(std::span<const T> elements) {
    return From({kDtype, {elements.size()}, internal::Block::Copy(BytesOf(elements))});
  }
  static Array Adopt(std::vector<T>&& elements) {
    const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
    return From({kDtype,
                 {owner->size()},
                 internal::Block::Over(BytesOf(*owner), internal::Block::Origin::kOwn, owner)});
  }
  // Throws kBadArguments for another dtype.
  static Array From(AnyArray any) {
    if (any.dtype() != kDtype) {
      throw Error(Code::kBadArguments,
                  ToString(any) + " is not an array of " + std::string(ToString(kDtype)));
    }
    Array array;
    static_cast<AnyArray&>(array) = std::move(any);
    return array;
  }

  // The same elements. Throws kBadArguments if their number differs.
  Array Reshaped(Extents shape) const { return From({kDtype, std::move(shape), block()}); }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same, but inlined.
  std::size_t size() const { return bytes().size() / sizeof(T); }
  const T* data() const { return reinterpret_cast<const T*>(bytes().data()); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](std::size_t index) const { return data()[index]; }
  std::span<const T> span() const { return {data(), size()}; }
  std::vector<T> ToVector() const { return {begin(), end()}; }

  // As mutable_bytes.
  T* mutable_data() { return reinterpret_cast<T*>(mutable_bytes().data()); }
  std::span<T> mutable_span() { return {mutable_data(), size()}; }

 private:
  static std::string_view BytesOf(std::span<const T> elements) {
    return {reinterpret_cast<const char*>(elements.data()), elements.size_bytes()};
  }
};

}  // namespace objwire
