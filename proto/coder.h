// What the typed and dynamic codecs share: limits, references, text, and the Value message.
#pragma once

#include "objwire/proto/codec.h"

namespace objwire::proto {

// Whether a type is a shape of field rather than a value, and so needs wrapping to be an item.
inline bool IsFieldShape(const Type& type) {
  return type.kind >= Kind::kOptional && type.kind <= Kind::kMap;
}

inline WireType WireTypeOf(const Type& type) {
  switch (type.kind) {
    case Kind::kBool:
    case Kind::kInt:
    case Kind::kUint:
    case Kind::kEnum:
    case Kind::kDuration:
    case Kind::kTime:
    case Kind::kObject:
    case Kind::kCallback:
      return WireType::kVarint;
    case Kind::kFloat:
      return WireType::kFixed32;
    case Kind::kDouble:
      return WireType::kFixed64;
    default:
      return WireType::kDelimited;
  }
}

inline bool IsPacked(const Type& item) { return WireTypeOf(item) != WireType::kDelimited; }

[[noreturn]] void ThrowNestedTooFar();
[[noreturn]] void ThrowWrongForm(const Type& type);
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
  explicit Encoder(Payload& payload) : out_(payload.bytes), references_(payload.references) {}

  // These write no tag.
  void WriteString(std::string_view text) {
    CheckUtf8(text);
    out_.Delimited(text);
  }
  void WriteReference(Ref ref);
  void WriteValue(const Value& value);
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
  std::vector<Ref>& references_;
};

class Decoder {
 protected:
  explicit Decoder(std::span<const Ref> references, std::size_t budget = kMaxDecodedBytes)
      : references_(references), budget_(budget) {}

  static std::string_view ReadString(Reader& in) {
    const std::string_view text = in.Delimited();
    CheckUtf8(text);
    return text;
  }
  Ref ReadReference(Reader& in) const;
  Value ReadValue(std::string_view message);

  // Call before allocating. Text is not charged, as the message's own size bounds it.
  void Charge(std::size_t count, std::size_t bytes_each);

  int depth_ = 0;

 private:
  Value::List ReadValues(std::string_view message);

  std::span<const Ref> references_;
  std::size_t budget_;
};

}  // namespace objwire::proto
