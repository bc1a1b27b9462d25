#include "objwire/proto/coder.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <bit>
#include <set>

#include "objwire/runtime/type_of.h"

namespace objwire::proto {
namespace {

using google::protobuf::internal::WireFormatLite;

// The fields of wire.Value and wire.Values.
constexpr std::uint32_t kBoolValue = Tag(1, WireType::kVarint);
constexpr std::uint32_t kIntValue = Tag(2, WireType::kVarint);
constexpr std::uint32_t kUintValue = Tag(3, WireType::kVarint);
constexpr std::uint32_t kDoubleValue = Tag(4, WireType::kFixed64);
constexpr std::uint32_t kStringValue = Tag(5, WireType::kDelimited);
constexpr std::uint32_t kObjectValue = Tag(9, WireType::kVarint);
constexpr std::uint32_t kArrayValue = Tag(10, WireType::kDelimited);
constexpr std::uint32_t kStreamValue = Tag(11, WireType::kVarint);
constexpr std::uint32_t kItem = Tag(1, WireType::kDelimited);
// Those of wire.Array.
constexpr std::uint32_t kDtype = Tag(1, WireType::kVarint);
constexpr std::uint32_t kShape = Tag(2, WireType::kDelimited);
constexpr std::uint32_t kData = Tag(3, WireType::kDelimited);
constexpr std::uint32_t kDataBlock = Tag(4, WireType::kVarint);

Bytes ToBytes(std::string_view data) {
  Bytes bytes;
  internal::AssignBytes(bytes, data);
  return bytes;
}

// A member may be renamed in place. One whose name has moved means something else at its position.
bool NamesMoved(const Type& a, const Type& b) {
  for (std::size_t i = 0; a.kind == Kind::kStruct && i < a.fields.size(); ++i) {
    if (i < b.fields.size() && a.fields[i].name == b.fields[i].name) continue;
    if (!a.fields[i].name.empty() &&
        std::ranges::find(b.fields, a.fields[i].name, &Field::name) != b.fields.end())
      return true;
  }
  return std::ranges::any_of(a.enumerators, [&b](const Enumerator& own) {
    const auto other = std::ranges::find(b.enumerators, own.name, &Enumerator::name);
    return other != b.enumerators.end() && other->number != own.number;
  });
}

using Pairs = std::set<std::pair<const Type*, const Type*>>;

bool SameForm(const Type& a, const Type& b, Pairs& assumed, int depth) {
  const auto either = [&](Kind x, Kind y) {
    return (a.kind == x || a.kind == y) && (b.kind == x || b.kind == y);
  };
  if (either(Kind::kInt, Kind::kUint)) {
    // The top half of uint64 would be read as negative numbers, and the reverse.
    return a.kind == b.kind || (a.kind == Kind::kUint ? a : b).bits < 64;
  }
  if (either(Kind::kObject, Kind::kCallback) || either(Kind::kString, Kind::kSelector)) return true;
  // An array's dtype is checked as it is read, and a stream's items as they come.
  if (either(Kind::kArray, Kind::kValue) || either(Kind::kStream, Kind::kStream)) return true;
  if (a.kind != b.kind || a.kind == Kind::kOpaque || a.length != b.length) return false;
  if (a.kind == Kind::kProtobuf) return a.name == b.name;
  if (NamesMoved(a, b)) return false;
  if (a.kind != Kind::kStruct && a.fields.size() != b.fields.size()) return false;
  if (a.fields.empty() || !assumed.emplace(&a, &b).second) return true;
  for (std::size_t i = 0; i < std::min(a.fields.size(), b.fields.size()); ++i) {
    if (depth > kMaxNesting || !SameForm(*a.fields[i].type, *b.fields[i].type, assumed, depth + 1))
      return false;
  }
  return true;
}

}  // namespace

bool SameWireForm(const Type& a, const Type& b) {
  Pairs assumed;
  return SameForm(a, b, assumed, 0);
}

void ThrowNestedTooFar() {
  throw Error(Code::kTooLarge, "the data is nested past the limit of " +
                                   std::to_string(kMaxNesting) + " protobuf messages");
}

void ThrowCannotTravel(const Type& type) {
  throw Error(Code::kBadArguments,
              ToString(type) + " cannot travel to another process; declare it with OBJWIRE_STRUCT");
}

void ThrowWrongForm(const Type& type) {
  throw Error(Code::kBadArguments, "the data is not a valid " + ToString(type));
}

void Encoder::WriteReference(Ref ref) {
  if (!ref) return out_.Varint(0);
  payload_.references.push_back(std::move(ref));
  out_.Varint(payload_.references.size());
}

void Encoder::WriteStream(Ref source) {
  if (source) payload_.has_new_kinds = payload_.has_streams = true;
  WriteReference(std::move(source));
}

void Encoder::WriteAsBlock(std::uint32_t tag, std::string_view bytes) {
  payload_.blocks.push_back(Block::Copy(bytes, readers()));
  out_.Varint(tag);
  out_.Varint(payload_.blocks.size());
}

void Encoder::WriteArray(const AnyArray& array) {
  payload_.has_new_kinds = true;
  out_.Varint(kDtype);
  out_.Varint(static_cast<std::uint64_t>(array.dtype()));
  out_.Varint(kShape);
  const std::size_t start = out_.Open();
  for (const std::size_t length : array.shape()) out_.Varint(length);
  out_.Close(start);
  if (array.bytes().size() < Block::kLarge) {
    out_.Varint(kData);
    return out_.Delimited(array.bytes());
  }
  // One copy into memory that the readers map is cheaper than sending each of them the bytes.
  const Block& block = *array.block();
  if (block.origin() == Block::Origin::kBorrowed || !block.readers().Includes(readers()))
    return WriteAsBlock(kDataBlock, array.bytes());
  payload_.blocks.push_back(array.block());
  out_.Varint(kDataBlock);
  out_.Varint(payload_.blocks.size());
}

void Encoder::WriteValue(const Value& value) {
  const auto item = [this](const Value& inner) {
    out_.Varint(kItem);
    WriteValue(inner);
  };
  WriteMessage([&] {
    if (const auto* flag = value.If<bool>()) {
      out_.Varint(kBoolValue);
      out_.Varint(*flag ? 1 : 0);
    } else if (const auto* integer = value.If<std::int64_t>()) {
      out_.Varint(kIntValue);
      out_.Varint(WireFormatLite::ZigZagEncode64(*integer));
    } else if (const auto* large = value.If<std::uint64_t>()) {
      out_.Varint(kUintValue);
      out_.Varint(*large);
    } else if (const auto* real = value.If<double>()) {
      out_.Varint(kDoubleValue);
      out_.Fixed64(std::bit_cast<std::uint64_t>(*real));
    } else if (const auto* text = value.If<std::string>()) {
      out_.Varint(kStringValue);
      WriteString(*text);
    } else if (const auto* data = value.If<Bytes>()) {
      const std::string_view bytes(reinterpret_cast<const char*>(data->data()), data->size());
      if (bytes.size() >= Block::kLarge) return WriteAsBlock(kBlockValue, bytes);
      out_.Varint(kBytesValue);
      out_.Delimited(bytes);
    } else if (const auto* list = value.If<Value::List>()) {
      out_.Varint(kListValue);
      WriteMessage([&] {
        for (const Value& inner : *list) item(inner);
      });
    } else if (const auto* map = value.If<Value::Map>()) {
      out_.Varint(kMapValue);
      WriteMessage([&] {
        for (const auto& [key, inner] : *map) {
          item(key);
          item(inner);
        }
      });
    } else if (const auto* ref = value.If<Ref>()) {
      out_.Varint(kObjectValue);
      WriteReference(*ref);
    } else if (const auto* array = value.If<AnyArray>()) {
      out_.Varint(kArrayValue);
      WriteMessage([&] { WriteArray(*array); });
    } else if (const auto* stream = value.If<AnyStream>()) {
      out_.Varint(kStreamValue);
      WriteStream(stream->source);
    }
  });
}

Ref Decoder::ReadReference(Reader& in) const {
  const std::uint64_t index = in.Varint();
  if (index > references_.size())
    throw Error(Code::kProtocolError, "the data names a reference that its frame lacks");
  return index == 0 ? nullptr : references_[index - 1];
}

const BlockPtr& Decoder::ReadBlock(Reader& in) {
  const std::uint64_t number = in.Varint();
  if (number > blocks_.size() || number <= blocks_read_) {
    throw Error(Code::kProtocolError,
                "the data names a block that its frame lacks, or names one out of order");
  }
  blocks_read_ = number;
  return blocks_[number - 1];
}

AnyArray Decoder::ReadArray(std::string_view message) {
  std::uint64_t number = 0;
  Extents shape;
  BlockPtr block;
  for (Reader in(message); !in.done();) {
    switch (const std::uint64_t tag = in.Varint()) {
      case kDtype:
        number = in.Varint();
        break;
      case kShape:
        // One too many is enough for the array to refuse them.
        for (Reader lengths(in.Delimited());
             !lengths.done() && shape.size() <= AnyArray::kMostDimensions;)
          shape.push_back(lengths.Varint());
        break;
      case kData:
        block = Block::Copy(in.Delimited());
        break;
      case kDataBlock:
        block = ReadBlock(in);
        break;
      default:
        in.Skip(tag);
    }
  }
  Charge(1, Payload::kBlockOverhead + shape.size() * sizeof(std::size_t));
  if (number == 0 || number > static_cast<std::uint64_t>(Dtype::kComplex128))
    throw Error(Code::kBadArguments, "an array has the unknown dtype " + std::to_string(number));
  const auto dtype = static_cast<Dtype>(number);
  if (dtype == Dtype::kBool && block) {
    // C++ allows a bool no other bits, so these must be checked where the peer cannot change them.
    if (block->origin() == Block::Origin::kPeer) block = Block::Copy(block->view());
    std::uint8_t bits = 0;
    for (const char byte : block->view()) bits |= static_cast<std::uint8_t>(byte);
    if (bits > 1)
      throw Error(Code::kBadArguments, "an array of bool has a byte that is not 0 or 1");
  }
  return {dtype, std::move(shape), std::move(block)};
}

void Decoder::Charge(std::size_t count, std::size_t bytes_each) {
  if (count * bytes_each > budget_) {
    throw Error(Code::kTooLarge,
                "the data would take too much memory once decoded; the limit is 512 MiB");
  }
  budget_ -= count * bytes_each;
}

Value::List Decoder::ReadValues(std::string_view message) {
  const Nested nested(depth_);
  std::size_t count = 0;
  for (Reader in(message); !in.done(); ++count) in.Skip(in.Varint());
  Charge(count, sizeof(Value));
  Value::List items;
  items.reserve(count);
  for (Reader in(message); !in.done();) {
    if (in.Varint() != kItem) Reader::ThrowMalformed();
    items.push_back(ReadValue(in.Delimited()));
  }
  return items;
}

Value Decoder::ReadValue(std::string_view message) {
  const Nested nested(depth_);
  Reader in(message);
  if (in.done()) return {};
  switch (in.Varint()) {
    case kBoolValue:
      return in.Varint() != 0;
    case kIntValue:
      return WireFormatLite::ZigZagDecode64(in.Varint());
    case kUintValue:
      return in.Varint();
    case kDoubleValue:
      return std::bit_cast<double>(in.Fixed64());
    case kStringValue:
      return ReadString(in);
    case kBytesValue:
      return ToBytes(in.Delimited());
    case kBlockValue:
      return ToBytes(ReadBlock(in)->view());
    case kArrayValue:
      return ReadArray(in.Delimited());
    case kStreamValue:
      return AnyStream{ReadReference(in)};
    case kListValue:
      return ReadValues(in.Delimited());
    case kMapValue: {
      Value::List items = ReadValues(in.Delimited());
      if (items.size() % 2 != 0) Reader::ThrowMalformed();
      Value::Map map;
      map.reserve(items.size() / 2);
      for (std::size_t i = 0; i < items.size(); i += 2)
        map.emplace_back(std::move(items[i]), std::move(items[i + 1]));
      return map;
    }
    case kObjectValue:
      return ReadReference(in);
    default:
      Reader::ThrowMalformed();
  }
}

}  // namespace objwire::proto
