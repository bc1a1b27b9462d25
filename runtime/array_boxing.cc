// Converts between arrays and the lists and bytes that hold the same numbers.
#include <algorithm>
#include <cstring>

#include "objwire/runtime/type_of.h"

namespace objwire::internal {
namespace {

// As much as a message may take once it is decoded.
constexpr std::size_t kMostBoxed = (std::size_t{512} << 20) / sizeof(Value);

// Null for a dtype that no Type stands for.
const Type* ElementType(Dtype dtype) {
  static const std::array<const Type*, 14> types = {
      &TypeOf<bool>(),          &TypeOf<std::int8_t>(),
      &TypeOf<std::int16_t>(),  &TypeOf<std::int32_t>(),
      &TypeOf<std::int64_t>(),  &TypeOf<std::uint8_t>(),
      &TypeOf<std::uint16_t>(), &TypeOf<std::uint32_t>(),
      &TypeOf<std::uint64_t>(), nullptr,
      &TypeOf<float>(),         &TypeOf<double>()};
  return types.at(static_cast<int>(dtype) - 1);
}

Value BoxElement(Dtype dtype, const char* element) {
  if (const Type* type = ElementType(dtype)) return Box(*type, element);
  if (dtype == Dtype::kFloat16) return static_cast<double>(Cast<_Float16>(element));
  const Dtype part = dtype == Dtype::kComplex64 ? Dtype::kFloat32 : Dtype::kFloat64;
  return Value::List{BoxElement(part, element), BoxElement(part, element + SizeOf(part))};
}

Value BoxRows(Dtype dtype, std::span<const std::size_t> shape, const char*& next) {
  if (shape.empty()) return BoxElement(dtype, std::exchange(next, next + SizeOf(dtype)));
  Value::List rows;
  rows.reserve(shape[0]);
  while (rows.size() < shape[0]) rows.push_back(BoxRows(dtype, shape.subspan(1), next));
  return rows;
}

void UnboxRows(const Value& boxed, const Type& element, std::span<const std::size_t> shape,
               std::string& out) {
  if (shape.empty()) {
    std::uint64_t bits = 0;
    Unbox(boxed, element, &bits);
    out.append(reinterpret_cast<const char*>(&bits), element.layout.size);
    return;
  }
  const auto* rows = boxed.If<Value::List>();
  if (rows == nullptr || rows->size() != shape[0]) {
    throw Error(Code::kBadArguments, "an array's rows must be equally long, but " +
                                         ToString(boxed) + " stands beside a list of " +
                                         std::to_string(shape[0]));
  }
  for (const Value& row : *rows) UnboxRows(row, element, shape.subspan(1), out);
}

AnyArray FromLists(const Value& boxed, Dtype dtype) {
  Extents shape;
  for (const auto* rows = boxed.If<Value::List>(); rows != nullptr;
       rows = rows->empty() ? nullptr : rows->front().If<Value::List>())
    shape.push_back(rows->size());
  std::string bytes;
  UnboxRows(boxed, *ElementType(dtype), shape, bytes);
  return {dtype, std::move(shape), Block::Copy(bytes)};
}

}  // namespace

Value ToLists(const AnyArray& array) {
  std::size_t values = 0;
  std::size_t in_level = 1;
  for (const std::size_t length : array.shape()) {
    values += in_level *= length;
    if (values > kMostBoxed) {
      throw Error(Code::kTooLarge,
                  ToString(array) + " is too large to convert to lists; take it as an Array");
    }
  }
  const char* next = array.bytes().data();
  return BoxRows(array.dtype(), array.shape(), next);
}

bool UnboxArray(const Value& boxed, const Type& type, AnyArray& array) {
  const auto allows = [&type](Dtype dtype) { return !type.dtype || type.dtype == dtype; };
  if (const auto* given = boxed.If<AnyArray>(); given != nullptr && allows(given->dtype())) {
    const bool borrowed = given->block() && given->block()->origin() == Block::Origin::kBorrowed;
    array =
        borrowed ? AnyArray(given->dtype(), given->shape(), Block::Copy(given->bytes())) : *given;
  } else if (const auto* bytes = boxed.If<Bytes>(); bytes != nullptr && allows(Dtype::kUint8)) {
    array = Array<std::uint8_t>::Copy(*bytes);
  } else if (boxed.If<Value::List>() != nullptr && type.dtype &&
             ElementType(*type.dtype) != nullptr) {
    array = FromLists(boxed, *type.dtype);
  } else {
    return false;
  }
  return true;
}

bool CopyElements(const AnyArray& array, const Type& type, void* value) {
  if (array.shape().size() != 1) return false;
  if (type.kind == Kind::kBytes && array.dtype() == Dtype::kUint8)
    return type.layout.set_text(value, array.bytes());
  const Type* element = ElementType(array.dtype());
  if (type.kind != Kind::kList || type.layout.set_text == nullptr || element == nullptr ||
      type.item().kind != element->kind || type.item().bits != element->bits)
    return false;
  return type.layout.set_text(value, array.bytes());
}

}  // namespace objwire::internal
