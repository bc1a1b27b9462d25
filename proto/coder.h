// What the typed and dynamic codecs share: limits, references, text, and the Value message.
#pragma once

#include "objwire/proto/codec.h"

namespace objwire::proto {

// Whether a type is a shape of field rather than a value, and so needs wrapping to be an item.
inline bool IsFieldShape(const Type& type) {
  return type.kind >= Kind::kOptional && type.kind <= Kind::kMap;
}

WireType WireTypeOfConverted(const Type& type);

inline WireType WireTypeOf(const Type& type) {
  switch (type.kind) {
    case Kind::kBool:
    case Kind::kInt:
    case Kind::kUint:
    case Kind::kEnum:
    case Kind::kObject:
    case Kind::kCallback:
    case Kind::kStream:
      return WireType::kVarint;
    case Kind::kDuration:
    case Kind::kTime:
      return type.is_real ? WireType::kDelimited : WireType::kVarint;
    case Kind::kConverted:
      return WireTypeOfConverted(type);
    case Kind::kFloat:
      return WireType::kFixed32;
    case Kind::kDouble:
      return WireType::kFixed64;
    default:
      return WireType::kDelimited;
  }
}

inline bool IsPacked(const Type& item) { return WireTypeOf(item) != WireType::kDelimited; }

inline bool IsReal(const Type& type) {
  return type.kind == Kind::kFloat || type.kind == Kind::kDouble;
}

// Whether a field with this tag gives the number of a block in place of its own bytes. `type` is
// the field's, or its item's.
inline bool NamesBlock(std::uint64_t tag, const Type& type) {
  return static_cast<WireType>(tag & 7) == WireType::kVarint &&
         (type.on_wire().kind == Kind::kBytes ||
          (type.kind == Kind::kList && IsReal(type.item().on_wire())));
}

// The fields of wire.Value that InlineBlocks needs too.
inline constexpr std::uint32_t kBytesValue = Tag(6, WireType::kDelimited);
inline constexpr std::uint32_t kListValue = Tag(7, WireType::kDelimited);
inline constexpr std::uint32_t kMapValue = Tag(8, WireType::kDelimited);
inline constexpr std::uint32_t kBlockValue = Tag(12, WireType::kVarint);

[[noreturn]] void ThrowNestedTooFar();
[[noreturn]] void ThrowOverBudget();
[[noreturn]] void ThrowWrongForm(const Type& type);
[[noreturn]] void ThrowNoAlternative(const Type& variant, const Field& alternative);
[[noreturn]] void ThrowCannotTravel(const Type& type);

void CheckLongUtf8(std::string_view text);
// Throws kBadArguments. Most text is short and ASCII, which this passes in line.
inline void CheckUtf8(std::string_view text) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::uint64_t seen = text.size() > 8 * kWord ? 0x80 : 0;
  if (text.size() < kWord) {
    for (const char byte : text) seen |= static_cast<unsigned char>(byte);
  }
  for (std::size_t end = 0; text.size() >= kWord && end < text.size() && end < 8 * kWord;) {
    end = std::min(end + kWord, text.size());
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + end - kWord, kWord);
    seen |= word;
  }
  if ((seen & 0x8080808080808080) != 0) CheckLongUtf8(text);
}

// One level of message nesting.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(depth) {
    if (++depth_ > kMaxNesting) [[unlikely]]
      ThrowNestedTooFar();
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

class Encoder {
 protected:
  Encoder(Payload& payload, const Destination* to)
      : out_(payload.bytes), payload_(payload), to_(to) {}

  // A whole field, of bytes or of packed reals. A large one names a block.
  void WriteRaw(std::size_t number, std::string_view bytes) {
    if (bytes.size() >= Block::kLarge) [[unlikely]]
      return WriteAsBlock(Tag(number, WireType::kVarint), bytes);
    out_.Varint(Tag(number, WireType::kDelimited));
    out_.Delimited(bytes);
  }

  // These write no tag.
  void WriteString(std::string_view text) {
    CheckUtf8(text);
    out_.Delimited(text);
  }
  void WriteReference(Ref ref);
  void WriteStream(Ref source);
  void WriteValue(const Value& value);
  void WriteTime(const Type& type, AnyDuration time) {
    type.is_real ? WriteValue(internal::BoxTime(type, time)) : out_.Varint(time.nanoseconds);
  }
  template <class Body>
  void WriteVariant(Body body) {
    payload_.has_new_kinds = true;
    WriteMessage(body);
  }
  template <class Body>
  void WriteMessage(Body body) {
    const Nested nested(depth_);
    const std::size_t start = out_.Open();
    body();
    out_.Close(start);
  }

  Buffer& out_;
  int depth_ = 0;

 private:
  void WriteAsBlock(std::uint32_t tag, std::string_view bytes);
  void WriteArray(const AnyArray& array);
  void WriteItem(const Value& item);
  void WriteMember(const Value& value);
  Readers readers() const { return to_ != nullptr ? to_->readers() : Readers(); }

  Payload& payload_;
  const Destination* const to_;
};

class Decoder {
 protected:
  explicit Decoder(const PayloadView& payload, std::size_t budget = kMaxDecodedBytes)
      : references_(payload.references), blocks_(payload.blocks), budget_(budget) {}

  static std::string_view ReadString(Reader& in) {
    const std::string_view text = in.Delimited();
    CheckUtf8(text);
    return text;
  }
  Ref ReadReference(Reader& in) const;
  // Each can be read once, in order, so a small message cannot make many copies of one.
  const BlockPtr& ReadBlock(Reader& in);
  Value ReadValue(std::string_view message);
  AnyDuration ReadTime(Reader& in, const Type& type);

  struct Alternative {
    std::uint64_t tag;
    const Field& field;
  };
  static Alternative ReadAlternative(Reader& in, const Type& variant);

  // Call before allocating. Text is not charged, as the message's own size bounds it.
  void Charge(std::size_t count, std::size_t bytes_each) {
    if (count * bytes_each > budget_) ThrowOverBudget();
    budget_ -= count * bytes_each;
  }

  int depth_ = 0;

 private:
  // Each `into` is nil.
  void ReadItem(Reader& in, Value& into);
  void ReadMembers(std::string_view message, Value& into);
  bool ReadMember(Reader& in, std::uint64_t tag, Value& into);
  std::size_t CountItems(std::string_view message);
  void ReadList(std::string_view message, Value::List& list);
  void ReadMap(std::string_view message, Value::Map& map);
  AnyArray ReadArray(std::string_view message);

  std::span<const Ref> references_;
  std::span<const BlockPtr> blocks_;
  std::size_t blocks_read_ = 0;
  std::size_t budget_;
};

}  // namespace objwire::proto
