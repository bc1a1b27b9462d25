// The shapes of C++ data for which the typed encoder and decoder have quicker ways.
#pragma once

#include <array>
#include <bit>

#include "objwire/proto/coder.h"

namespace objwire::proto {

static_assert(std::endian::native == std::endian::little, "packed reals are copied as they lie");

inline bool IsWord(const Type& type) { return type.bits == 64 && type.kind != Kind::kEnum; }
inline bool IsInteger(const Type& type) {
  return type.kind == Kind::kInt || type.kind == Kind::kUint;
}

// Calls `use` with a null pointer to the C++ type of an integer.
template <class Use>
void WithIntegerType(const Type& type, Use use) {
  const auto either = [&]<class Signed>(Signed* /*tag*/) {
    type.kind == Kind::kInt ? use(static_cast<Signed*>(nullptr))
                            : use(static_cast<std::make_unsigned_t<Signed>*>(nullptr));
  };
  if (type.bits == 8) return either(static_cast<std::int8_t*>(nullptr));
  if (type.bits == 16) return either(static_cast<std::int16_t*>(nullptr));
  if (type.bits == 32) return either(static_cast<std::int32_t*>(nullptr));
  either(static_cast<std::int64_t*>(nullptr));
}

// A struct of 64-bit numbers and strings, such as most long lists hold. It is worked out once for
// the list, whose items then need no look at their Types.
class FlatRecord {
 public:
  enum class Form : std::uint8_t { kVarint, kFixed64, kString, kPassedOver };
  struct Member {
    Form form;
    std::uint8_t tag;
    std::uint32_t offset;
  };
  static constexpr std::size_t kFewestItems = 4;

  // It has no members if the type is not of that kind.
  explicit FlatRecord(const Type& type) {
    if ((type.kind != Kind::kStruct && type.kind != Kind::kTuple) ||
        type.fields.size() > members_.size())
      return;
    std::size_t count = 0;
    for (const Field& field : type.fields) {
      const Type& member = *field.type;
      const bool is_string =
          member.kind == Kind::kString && *member.layout.identity == typeid(std::string);
      const bool is_integer = IsWord(member);
      const bool is_void = member.kind == Kind::kVoid;
      if (!is_string && !is_integer && !is_void && member.kind != Kind::kDouble) return;
      members_.at(count) = {is_void      ? Form::kPassedOver
                            : is_string  ? Form::kString
                            : is_integer ? Form::kVarint
                                         : Form::kFixed64,
                            static_cast<std::uint8_t>(Tag(count + 1, WireTypeOf(member))),
                            static_cast<std::uint32_t>(field.offset)};
      ++count;
    }
    count_ = count;
  }

  std::span<const Member> members() const { return {members_.data(), count_}; }

 private:
  std::array<Member, 15> members_;  // Their tags fit one byte.
  std::size_t count_ = 0;
};

// Most calls carry a few numbers and nothing else. Their tags fit one byte.
inline constexpr std::size_t kMostPlainNumbers = 15;

inline bool ArePlainNumbers(Types types) {
  if (types.size() > kMostPlainNumbers) return false;
  for (const Type* type : types) {
    if (!IsWord(*type) && type->kind != Kind::kDouble) return false;
  }
  return true;
}

inline std::uint8_t PlainTag(std::size_t index, const Type& type) {
  return Tag(index + 1, type.kind == Kind::kDouble ? WireType::kFixed64 : WireType::kVarint);
}

}  // namespace objwire::proto
