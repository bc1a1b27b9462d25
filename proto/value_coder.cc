// Writes and reads the messages Value and Array of value.proto.
#include <google/protobuf/wire_format_lite.h>

#include <bit>
#include <cmath>

#include "objwire/proto/coder.h"
#include "objwire/proto/value.pb.h"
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
constexpr std::uint32_t kUnit = Tag(13, WireType::kVarint);
constexpr std::uint32_t kFraction = Tag(14, WireType::kFixed64);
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

template <class T>
constexpr std::size_t kIs = Value::kIndexOf<T>;

// The longest text of an item whose lengths all fit one byte.
constexpr std::size_t kLongestShortText = 125;

}  // namespace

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

// Most items are numbers and short text, whose length is known before they are written.
[[gnu::always_inline]] inline void Encoder::WriteItem(const Value& item) {
  std::uint8_t* const start = out_.Reserve(4 + kLongestShortText);
  std::uint8_t* end = nullptr;
  if (const auto* text = item.If<std::string>();
      text != nullptr && text->size() <= kLongestShortText) {
    CheckUtf8(*text);
    start[2] = kStringValue;
    start[3] = static_cast<std::uint8_t>(text->size());
    end = CopyBytes(start + 4, *text);
  } else if (const auto* integer = item.If<std::int64_t>()) {
    start[2] = kIntValue;
    end = PutVarint(start + 3, WireFormatLite::ZigZagEncode64(*integer));
  } else if (const auto* real = item.If<double>()) {
    start[2] = kDoubleValue;
    end = static_cast<std::uint8_t*>(std::memcpy(start + 3, real, sizeof *real)) + sizeof *real;
  } else {
    start[0] = kItem;
    out_.Commit(start + 1);
    return WriteValue(item);
  }
  start[0] = kItem;
  start[1] = static_cast<std::uint8_t>(end - start - 2);
  out_.Commit(end);
}

void Encoder::WriteValue(const Value& value) {
  const auto* list = value.If<Value::List>();
  const auto* map = value.If<Value::Map>();
  if (list == nullptr && map == nullptr) return WriteMessage([&] { WriteMember(value); });
  const bool empty = list != nullptr ? list->empty() : map->empty();
  if (depth_ + (empty ? 2 : 3) > kMaxNesting) ThrowNestedTooFar();
  std::uint8_t* const at = out_.Reserve(3);
  at[1] = list != nullptr ? kListValue : kMapValue;
  out_.Commit(at + 3);
  const std::size_t start = out_.size();
  depth_ += 2;
  if (list != nullptr) {
    for (const Value& item : *list) WriteItem(item);
  } else {
    for (const auto& [key, item] : *map) {
      WriteItem(key);
      WriteItem(item);
    }
  }
  depth_ -= 2;
  out_.Close(start);
  out_.Close(start - 2);
}

// Any but a list or a map.
void Encoder::WriteMember(const Value& value) {
  const auto varint = [this](std::uint32_t tag, std::uint64_t number) {
    out_.Varint(tag);
    out_.Varint(number);
  };
  const auto real = [this](std::uint32_t tag, double number) {
    out_.Varint(tag);
    out_.Fixed64(std::bit_cast<std::uint64_t>(number));
  };
  const auto time = [&](AnyDuration duration, wire::Value::Unit unit) {
    varint(kIntValue, WireFormatLite::ZigZagEncode64(duration.nanoseconds));
    varint(kUnit, unit);
    if (duration.fraction != 0) real(kFraction, duration.fraction);
  };
  switch (value.variant().index()) {
    case kIs<bool>:
      return varint(kBoolValue, *value.If<bool>() ? 1 : 0);
    case kIs<std::int64_t>:
      return varint(kIntValue, WireFormatLite::ZigZagEncode64(*value.If<std::int64_t>()));
    case kIs<std::uint64_t>:
      return varint(kUintValue, *value.If<std::uint64_t>());
    case kIs<double>:
      return real(kDoubleValue, *value.If<double>());
    case kIs<AnyDuration>:
      return time(*value.If<AnyDuration>(), wire::Value::DURATION);
    case kIs<AnyTime>:
      return time(value.If<AnyTime>()->since_epoch, wire::Value::TIME);
    case kIs<AnyComplex>:
      out_.Varint(kListValue);
      WriteMessage([&] {
        WriteItem(value.If<AnyComplex>()->real);
        WriteItem(value.If<AnyComplex>()->imaginary);
      });
      return varint(kUnit, wire::Value::COMPLEX);
    case kIs<std::string>:
      out_.Varint(kStringValue);
      return WriteString(*value.If<std::string>());
    case kIs<Bytes>: {
      const Bytes& data = *value.If<Bytes>();
      const std::string_view bytes(reinterpret_cast<const char*>(data.data()), data.size());
      if (bytes.size() >= Block::kLarge) return WriteAsBlock(kBlockValue, bytes);
      out_.Varint(kBytesValue);
      return out_.Delimited(bytes);
    }
    case kIs<Ref>:
      out_.Varint(kObjectValue);
      return WriteReference(*value.If<Ref>());
    case kIs<AnyArray>:
      out_.Varint(kArrayValue);
      return WriteMessage([&] { WriteArray(*value.If<AnyArray>()); });
    case kIs<AnyStream>:
      out_.Varint(kStreamValue);
      return WriteStream(value.If<AnyStream>()->source);
    default:
      return;
  }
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

[[gnu::always_inline]] inline void Decoder::ReadItem(Reader& in, Value& into) {
  in.Varint();  // CountItems has checked the tag.
  const std::string_view message = in.Delimited();
  Reader member(message);
  if (member.TakeByte(kStringValue)) {
    const std::string_view text = ReadString(member);
    into.Become<std::string>().resize_and_overwrite(text.size(), [text](char* to, std::size_t) {
      return CopyBytes(reinterpret_cast<std::uint8_t*>(to), text), text.size();
    });
  } else if (member.TakeByte(kIntValue)) {
    into.Become<std::int64_t>(WireFormatLite::ZigZagDecode64(member.Varint()));
  } else if (member.TakeByte(kDoubleValue)) {
    into.Become<double>(std::bit_cast<double>(member.Fixed64()));
  } else if (member.TakeByte(kMapValue)) {
    const std::string_view entries = member.Delimited();
    if (!member.done()) return ReadMembers(message, into);
    const Nested nested(depth_);
    return ReadMap(entries, into.Become<Value::Map>());
  } else {
    return ReadMembers(message, into);
  }
  if (!member.done()) [[unlikely]]
    ReadMembers(message, into = Value());
}

[[gnu::always_inline]] inline std::size_t Decoder::CountItems(std::string_view message) {
  std::size_t count = 0;
  for (Reader in(message); !in.done(); ++count) {
    if (in.Varint() != kItem) Reader::ThrowMalformed();
    in.Delimited();
  }
  if (count != 0 && depth_ >= kMaxNesting) ThrowNestedTooFar();
  Charge(count, sizeof(Value));
  return count;
}

void Decoder::ReadList(std::string_view message, Value::List& list) {
  const Nested nested(depth_);
  if (const std::size_t count = CountItems(message); list.empty()) list.reserve(count);
  for (Reader in(message); !in.done();) ReadItem(in, list.emplace_back());
}

void Decoder::ReadMap(std::string_view message, Value::Map& map) {
  const Nested nested(depth_);
  const std::size_t count = CountItems(message);
  if (count % 2 != 0) Reader::ThrowMalformed();
  if (map.empty()) map.reserve(count / 2);
  for (Reader in(message); !in.done();) {
    auto& [key, item] = map.emplace_back();
    ReadItem(in, key);
    ReadItem(in, item);
  }
}

// As in protobuf, the last member of the oneof counts, and a list or map that repeats goes on.
// False for a field that is no member.
bool Decoder::ReadMember(Reader& in, std::uint64_t tag, Value& into) {
  const auto collection = [&into]<class T>(T* same) -> T& {
    if (same == nullptr && !into.is_nil()) into = Value();
    return same != nullptr ? *same : into.Become<T>();
  };
  switch (tag) {
    case kListValue:
      return ReadList(in.Delimited(), collection(into.If<Value::List>())), true;
    case kMapValue:
      return ReadMap(in.Delimited(), collection(into.If<Value::Map>())), true;
    case kBoolValue:
      return into = in.Varint() != 0, true;
    case kIntValue:
      return into = WireFormatLite::ZigZagDecode64(in.Varint()), true;
    case kUintValue:
      return into = in.Varint(), true;
    case kDoubleValue:
      return into = std::bit_cast<double>(in.Fixed64()), true;
    case kStringValue:
      return into = ReadString(in), true;
    case kBytesValue:
      return into = ToBytes(in.Delimited()), true;
    case kBlockValue:
      return into = ToBytes(ReadBlock(in)->view()), true;
    case kArrayValue:
      return into = ReadArray(in.Delimited()), true;
    case kStreamValue:
      return into = AnyStream{ReadReference(in)}, true;
    case kObjectValue:
      return into = ReadReference(in), true;
    default:
      return false;
  }
}

void Decoder::ReadMembers(std::string_view message, Value& into) {
  const Nested nested(depth_);
  std::uint64_t unit = wire::Value::NO_UNIT;
  double fraction = 0;
  for (Reader in(message); !in.done();) {
    if (const std::uint64_t tag = in.Varint(); tag == kUnit) {
      unit = in.Varint();
    } else if (tag == kFraction) {
      fraction = std::bit_cast<double>(in.Fixed64());
    } else if (!ReadMember(in, tag, into)) {
      Reader::ThrowMalformed();
    }
  }
  if (unit == wire::Value::NO_UNIT && fraction == 0) return;
  if (const auto* parts = into.If<Value::List>();
      parts != nullptr && unit == wire::Value::COMPLEX && parts->size() == 2 &&
      parts->front().If<double>() != nullptr && parts->back().If<double>() != nullptr) {
    into = AnyComplex{*parts->front().If<double>(), *parts->back().If<double>()};
    return;
  }
  const auto* count = into.If<std::int64_t>();
  if (count == nullptr || (unit != wire::Value::DURATION && unit != wire::Value::TIME) ||
      !(std::abs(fraction) <= 0.5))
    Reader::ThrowMalformed();
  const AnyDuration time{*count, fraction};
  into = unit == wire::Value::TIME ? Value(AnyTime{time}) : Value(time);
}

Value Decoder::ReadValue(std::string_view message) {
  Value value;
  ReadMembers(message, value);
  return value;
}

AnyDuration Decoder::ReadTime(Reader& in, const Type& type) {
  if (!type.is_real) return {static_cast<std::int64_t>(in.Varint())};
  const Value value = ReadValue(in.Delimited());
  // The signature has named the unit, so the Value need not.
  const auto* count = value.If<std::int64_t>();
  return count != nullptr ? AnyDuration{*count} : internal::UnboxTime(value, type);
}

}  // namespace objwire::proto
