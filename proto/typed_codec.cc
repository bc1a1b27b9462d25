#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "objwire/proto/coder.h"
#include "objwire/runtime/internal/memory.h"

namespace objwire::proto {
namespace {

using internal::At;

static_assert(std::endian::native == std::endian::little, "packed reals are copied as they lie");

std::uint64_t Load(const void* value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  return bits;
}

// Constructing one is quicker than growing the one that is there.
void AssignText(std::string& to, std::string_view text) {
  std::string made(text);
  std::destroy_at(&to);
  std::construct_at(&to, std::move(made));
}

bool IsWord(const Type& type) { return type.bits == 64 && type.kind != Kind::kEnum; }
bool IsReal(const Type& type) { return type.kind == Kind::kFloat || type.kind == Kind::kDouble; }

// A struct of 64-bit numbers and strings, such as most long lists hold. It is worked out once for
// the list, whose items then need no look at their Types.
class FlatRecord {
 public:
  enum class Form : std::uint8_t { kVarint, kFixed64, kString };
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
      if (!is_string && !is_integer && member.kind != Kind::kDouble) return;
      members_.at(count) = {is_string    ? Form::kString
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

class TypedEncoder : Encoder {
 public:
  explicit TypedEncoder(Payload& out) : Encoder(out) {}

  [[gnu::always_inline]] void Field(std::size_t number, const Type& type, const void* value) {
    if (IsFieldShape(type)) return Repeated(number, type, value);
    out_.Varint(Tag(number, WireTypeOf(type)));
    Single(type, value);
  }

 private:
  [[gnu::always_inline]] void Single(const Type& type, const void* value) {
    if (IsWord(type)) {
      return out_.Varint(Load(value));
    }
    if (type.kind == Kind::kDouble)
      return out_.Fixed64(std::bit_cast<std::uint64_t>(*static_cast<const double*>(value)));
    Other(type, value);
  }

  void Other(const Type& type, const void* value) {
    switch (type.kind) {
      case Kind::kBool:
      case Kind::kInt:
      case Kind::kUint:
        return out_.Varint(internal::LoadInteger(type, value));
      case Kind::kFloat:
        return out_.Fixed32(std::bit_cast<std::uint32_t>(*static_cast<const float*>(value)));
      case Kind::kEnum:
      case Kind::kDuration:
      case Kind::kTime:
        return out_.Varint(internal::LoadNumber(type, value));
      case Kind::kString:
      case Kind::kSelector:
        return WriteString(type.layout.get_text(value, scratch_));
      case Kind::kBytes:
      case Kind::kProtobuf:
        return out_.Delimited(type.layout.get_text(value, scratch_));
      case Kind::kOptional:
      case Kind::kList:
      case Kind::kMap:
        return WriteMessage([&] { Repeated(1, type, value); });
      case Kind::kTuple:
      case Kind::kStruct:
        return WriteMessage([&] {
          std::size_t number = 0;
          for (const objwire::Field& field : type.fields)
            Field(++number, *field.type, At(value, field.offset));
        });
      case Kind::kValue:
        return WriteValue(*static_cast<const Value*>(value));
      case Kind::kObject:
      case Kind::kCallback:
        return WriteReference(type.layout.get_ref(value));
      default:
        ThrowCannotTravel(type);
    }
  }

  void Repeated(std::size_t number, const Type& type, const void* value) {
    const Type& item = type.item();
    const bool packed = type.kind == Kind::kList && IsPacked(item);
    const std::uint32_t tag = Tag(number, packed ? WireType::kDelimited : WireTypeOf(item));
    const Layout::Items items =
        type.layout.items != nullptr ? type.layout.items(value) : Layout::Items{};
    if (type.layout.items != nullptr && items.size == 0) return;
    const std::size_t before = out_.size();
    std::size_t start = 0;
    if (packed) {
      out_.Varint(tag);
      if (IsReal(item) && items.size != 0) {
        return out_.Delimited(
            {static_cast<const char*>(items.data), items.size * item.layout.size});
      }
      start = out_.Open();
    }
    if (packed && IsWord(item) && items.size != 0) {
      WriteWords({static_cast<const std::uint64_t*>(items.data), items.size});
      return out_.Close(start);
    }
    if (items.size >= FlatRecord::kFewestItems) {
      if (const FlatRecord record(item); !record.members().empty())
        return WriteRecords(tag, record, items, item.layout.size);
    }
    auto write = [&](const void* one) {
      if (!packed) out_.Varint(tag);
      Single(item, one);
    };
    for (std::size_t i = 0; i < items.size; ++i) write(At(items.data, i * item.layout.size));
    if (type.layout.each != nullptr) {
      type.layout.each(
          value,
          [](void* context, const void* one) { (*static_cast<decltype(write)*>(context))(one); },
          &write);
    }
    if (packed) out_.size() == start ? out_.Commit(out_.data() + before) : out_.Close(start);
  }

  void WriteWords(std::span<const std::uint64_t> words) {
    constexpr std::size_t kAtOnce = 1024;
    for (; !words.empty(); words = words.subspan(std::min(kAtOnce, words.size()))) {
      std::uint8_t* at = out_.Reserve(kAtOnce * kMaxVarintBytes);
      for (const std::uint64_t& word : words.first(std::min(kAtOnce, words.size())))
        at = PutVarint(at, Load(&word));
      out_.Commit(at);
    }
  }

  void WriteRecords(std::uint32_t tag, const FlatRecord& record, Layout::Items items,
                    std::size_t stride) {
    const Nested nested(depth_);
    const std::size_t room = (record.members().size() + 1) * (1 + kMaxVarintBytes);
    for (std::size_t i = 0; i < items.size; ++i) {
      std::uint8_t* at = PutVarint(out_.Reserve(room), tag) + 1;
      const std::size_t start = at - out_.data();
      for (const FlatRecord::Member member : record.members()) {
        const std::byte* value = At(items.data, i * stride + member.offset);
        *at++ = member.tag;
        if (member.form == FlatRecord::Form::kVarint) {
          at = PutVarint(at, Load(value));
        } else if (member.form == FlatRecord::Form::kFixed64) {
          at = static_cast<std::uint8_t*>(std::memcpy(at, value, 8)) + 8;
        } else {
          const std::string_view text = *reinterpret_cast<const std::string*>(value);
          CheckUtf8(text);
          out_.Commit(PutVarint(at, text.size()));
          at = CopyBytes(out_.Reserve(text.size() + room), text);
        }
      }
      out_.Commit(at);
      out_.Close(start);
    }
  }

  std::string scratch_;
};

class TypedDecoder : Decoder {
 public:
  explicit TypedDecoder(std::span<const Ref> references) : Decoder(references) {}

  // `member(i)` gives the type and address of field i + 1.
  template <class Member>
  [[gnu::always_inline]] void Message(std::string_view bytes, std::size_t count, Member member) {
    // An absent list or optional is empty, whatever its member's default.
    std::size_t cleared = 0;
    const auto clear_up_to = [&](std::size_t end) {
      for (; cleared < end; ++cleared) {
        if (const auto [type, value] = member(cleared); IsFieldShape(*type)) Clear(*type, value);
      }
    };
    for (Reader in(bytes); !in.done();) {
      const std::uint64_t tag = in.Varint();
      const std::uint64_t index = (tag >> 3) - 1;
      if (index >= count) {
        in.Skip(tag);
        continue;
      }
      clear_up_to(index + 1);
      const auto [type, value] = member(index);
      if (IsFieldShape(*type)) {
        Repeated(in, tag, *type, value);
      } else {
        Expect(tag, *type);
        Single(in, *type, value);
      }
    }
    clear_up_to(count);
  }

 private:
  static void Expect(std::uint64_t tag, const Type& type) {
    if (static_cast<WireType>(tag & 7) != WireTypeOf(type)) [[unlikely]]
      ThrowWrongForm(type);
  }

  static void Clear(const Type& type, void* value) {
    if (type.layout.clear != nullptr) return type.layout.clear(value);
    type.layout.resize(value, 0);
  }

  [[gnu::always_inline]] void Single(Reader& in, const Type& type, void* value) {
    if (type.kind == Kind::kDouble || IsWord(type)) {
      const std::uint64_t bits = type.kind == Kind::kDouble ? in.Fixed64() : in.Varint();
      std::memcpy(value, &bits, sizeof bits);
    } else {
      Other(in, type, value);
    }
  }

  void Other(Reader& in, const Type& type, void* value) {
    switch (type.kind) {
      case Kind::kBool:
        *static_cast<bool*>(value) = in.Varint() != 0;
        return;
      case Kind::kInt:
      case Kind::kUint: {
        const auto bits = static_cast<std::int64_t>(in.Varint());
        if (!internal::Holds(type, bits)) internal::ThrowMisfit(bits, type);
        return internal::StoreInteger(type, value, bits);
      }
      case Kind::kFloat:
        *static_cast<float*>(value) = std::bit_cast<float>(in.Fixed32());
        return;
      case Kind::kEnum:
      case Kind::kDuration:
      case Kind::kTime: {
        const auto number = static_cast<std::int64_t>(in.Varint());
        if (!type.layout.set_number(value, number)) internal::ThrowMisfit(number, type);
        return;
      }
      case Kind::kString:
      case Kind::kSelector: {
        const std::string_view text = ReadString(in);
        if (!type.layout.set_text(value, text)) internal::ThrowMisfit(text, type);
        return;
      }
      case Kind::kBytes:
      case Kind::kProtobuf:
        if (!type.layout.set_text(value, in.Delimited())) ThrowWrongForm(type);
        return;
      case Kind::kOptional:
      case Kind::kList:
      case Kind::kMap: {
        const Nested nested(depth_);
        return Message(in.Delimited(), 1, [&](std::size_t) { return std::pair(&type, value); });
      }
      case Kind::kTuple:
      case Kind::kStruct: {
        const Nested nested(depth_);
        return Message(in.Delimited(), type.fields.size(),
                       [fields = type.fields.data(), value](std::size_t i) {
                         return std::pair<const Type*, void*>(fields[i].type,
                                                              At(value, fields[i].offset));
                       });
      }
      case Kind::kValue:
        *static_cast<Value*>(value) = ReadValue(in.Delimited());
        return;
      case Kind::kObject:
      case Kind::kCallback:
        if (!type.layout.set_ref(value, ReadReference(in))) {
          throw Error(Code::kBadArguments, "the object is not a " + ToString(type) +
                                               " of this process; take a remote one as a Ref");
        }
        return;
      default:
        ThrowWrongForm(type);
    }
  }

  static std::size_t CountPacked(std::string_view bytes, const Type& item) {
    if (!IsReal(item))
      return std::ranges::count_if(bytes, [](char byte) { return (byte & 0x80) == 0; });
    if (bytes.size() % item.layout.size != 0) Reader::ThrowMalformed();
    return bytes.size() / item.layout.size;
  }

  static std::size_t CountRun(Reader in, std::uint64_t tag) {
    std::size_t count = 0;
    do {
      in.Skip(tag);
      ++count;
    } while (!in.done() && in.Varint() == tag);
    return count;
  }

  // Reads a packed field, or all the consecutive items that have this tag.
  void Repeated(Reader& in, std::uint64_t tag, const Type& type, void* value) {
    const Type& item = type.item();
    const Layout& layout = type.layout;
    if (type.kind == Kind::kOptional) {
      Expect(tag, item);
      return Single(in, item, layout.resize(value, 1));
    }
    const bool packed = IsPacked(item) && static_cast<WireType>(tag & 7) == WireType::kDelimited;
    if (!packed) Expect(tag, item);
    const std::string_view packed_bytes = packed ? in.Delimited() : std::string_view();
    const std::size_t count = packed ? CountPacked(packed_bytes, item) : CountRun(in, tag);
    constexpr std::size_t kNodeBytes = 48;
    Charge(count, item.layout.size +
                      (layout.insert != nullptr && item.kind != Kind::kBool ? kNodeBytes : 0));
    if (type.length != 0 && count != type.length) ThrowWrongForm(type);

    std::byte* next = nullptr;
    if (layout.resize != nullptr && count != 0) {
      const std::size_t before = type.length != 0 ? 0 : layout.items(value).size;
      next = At(layout.resize(value, before + count), before * item.layout.size);
      if (packed && IsReal(item))
        return void(std::memcpy(next, packed_bytes.data(), packed_bytes.size()));
    }
    if (next != nullptr && !packed && count >= FlatRecord::kFewestItems) {
      if (const FlatRecord record(item); !record.members().empty())
        return ReadRecords(in, record, item, next, count);
    }
    Reader packed_in(packed_bytes);
    if (packed && next != nullptr && IsWord(item)) {
      Reader words(packed_bytes);  // Its own, so that it stays in registers.
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint64_t bits = words.Varint();
        std::memcpy(next + i * sizeof bits, &bits, sizeof bits);
      }
      if (!words.done()) Reader::ThrowMalformed();
      return;
    }
    Reader& source = packed ? packed_in : in;
    for (std::size_t i = 0; i < count; ++i) {
      if (!packed && i != 0) in.Varint();
      if (next != nullptr) {
        Single(source, item, next + i * item.layout.size);
      } else {
        const internal::TypedStorage one(item);
        Single(source, item, one[0]);
        if (!layout.insert(value, one[0]))
          throw Error(Code::kBadArguments, "a key appears twice in a " + ToString(type));
      }
    }
    if (!packed_in.done()) Reader::ThrowMalformed();
  }

  void ReadRecords(Reader& in, const FlatRecord& record, const Type& item, std::byte* next,
                   std::size_t count) {
    static_cast<void>(Nested(depth_));
    for (std::size_t i = 0; i < count; ++i, next += item.layout.size) {
      if (i != 0) in.Varint();
      Reader whole = in;
      // One from another build, or another encoder, takes the general path.
      if (!ReadRecord(Reader(in.Delimited()), record, next)) Other(whole, item, next);
    }
  }

  [[gnu::always_inline]] static bool ReadRecord(Reader in, const FlatRecord& record,
                                                std::byte* into) {
    for (const FlatRecord::Member member : record.members()) {
      if (!in.TakeByte(member.tag)) return false;
      if (member.form == FlatRecord::Form::kString) {
        AssignText(*reinterpret_cast<std::string*>(into + member.offset), ReadString(in));
      } else {
        const std::uint64_t bits =
            member.form == FlatRecord::Form::kVarint ? in.Varint() : in.Fixed64();
        std::memcpy(into + member.offset, &bits, sizeof bits);
      }
    }
    return in.done();
  }
};

// Most calls carry a few numbers and nothing else. Their tags fit one byte.
constexpr std::size_t kMostPlainNumbers = 15;

bool ArePlainNumbers(Types types) {
  if (types.size() > kMostPlainNumbers) return false;
  for (const Type* type : types) {
    if (!IsWord(*type) && type->kind != Kind::kDouble) return false;
  }
  return true;
}

std::uint8_t PlainTag(std::size_t index, const Type& type) {
  return Tag(index + 1, type.kind == Kind::kDouble ? WireType::kFixed64 : WireType::kVarint);
}

// False if they are not exactly as Encode writes them.
bool ReadPlainNumbers(Reader in, Types types, void* const* values) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!in.TakeByte(PlainTag(i, *types[i]))) return false;
    const std::uint64_t bits = types[i]->kind == Kind::kDouble ? in.Fixed64() : in.Varint();
    std::memcpy(values[i], &bits, sizeof bits);
  }
  return in.done();
}

[[gnu::noinline]] void EncodeAny(Types types, void* const* values, Payload& out) {
  TypedEncoder encoder(out);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i]->kind != Kind::kVoid) encoder.Field(i + 1, *types[i], values[i]);
  }
}

[[gnu::noinline]] void DecodeAny(std::string_view bytes, std::span<const Ref> references,
                                 Types types, void* const* values) {
  TypedDecoder(references).Message(bytes, types.size(), [&](std::size_t i) {
    return std::pair(types[i], values[i]);
  });
}

}  // namespace

void Encode(Types types, void* const* values, Payload& out) {
  if (!ArePlainNumbers(types)) return EncodeAny(types, values, out);
  std::uint8_t* at = out.bytes.Reserve(types.size() * (1 + kMaxVarintBytes));
  for (std::size_t i = 0; i < types.size(); ++i) {
    const bool is_double = types[i]->kind == Kind::kDouble;
    *at++ = PlainTag(i, *types[i]);
    at = is_double ? static_cast<std::uint8_t*>(std::memcpy(at, values[i], 8)) + 8
                   : PutVarint(at, Load(values[i]));
  }
  out.bytes.Commit(at);
}

void Decode(std::string_view bytes, std::span<const Ref> references, Types types,
            void* const* values) {
  if (!ArePlainNumbers(types) || !ReadPlainNumbers(Reader(bytes), types, values))
    DecodeAny(bytes, references, types, values);
}

}  // namespace objwire::proto
