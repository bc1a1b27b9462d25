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
bool IsInteger(const Type& type) { return type.kind == Kind::kInt || type.kind == Kind::kUint; }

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
  TypedEncoder(Payload& out, const Destination* to) : Encoder(out, to) {}

  [[gnu::always_inline]] void Field(std::size_t number, const Type& type, const void* value) {
    IsFieldShape(type) ? Repeated(number, type, value) : Item(number, type, value);
  }

  [[gnu::always_inline]] void Item(std::size_t number, const Type& type, const void* value) {
    if (type.kind == Kind::kBytes) return WriteRaw(number, type.layout.get_text(value, scratch_));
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
      case Kind::kArray:
        return WriteValue(*static_cast<const AnyArray*>(value));
      case Kind::kStream:
        return WriteStream(type.layout.get_ref(value));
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
      if (IsReal(item) && items.size != 0)
        return WriteRaw(number,
                        {static_cast<const char*>(items.data), items.size * item.layout.size});
      out_.Varint(tag);
      start = out_.Open();
    }
    if (packed && IsInteger(item) && items.size != 0) {
      WithIntegerType(item,
                      [&]<class Integer>(Integer* /*tag*/) { WriteIntegers<Integer>(items); });
      return out_.Close(start);
    }
    if (items.size >= FlatRecord::kFewestItems) {
      if (const FlatRecord record(item); !record.members().empty())
        return WriteRecords(tag, record, items, item.layout.size);
    }
    auto write = [&](const void* one) { packed ? Single(item, one) : Item(number, item, one); };
    for (std::size_t i = 0; i < items.size; ++i) write(At(items.data, i * item.layout.size));
    if (type.layout.each != nullptr) {
      type.layout.each(
          value,
          [](void* context, const void* one) { (*static_cast<decltype(write)*>(context))(one); },
          &write);
    }
    if (packed) out_.size() == start ? out_.Commit(out_.data() + before) : out_.Close(start);
  }

  template <class Integer>
  void WriteIntegers(Layout::Items items) {
    constexpr std::size_t kAtOnce = 1024;
    for (std::size_t i = 0; i < items.size;) {
      std::uint8_t* at = out_.Reserve(kAtOnce * kMaxVarintBytes);
      for (const std::size_t end = std::min(i + kAtOnce, items.size); i < end; ++i) {
        Integer number = 0;
        std::memcpy(&number, At(items.data, i * sizeof number), sizeof number);
        at = PutVarint(at, static_cast<std::int64_t>(number));
      }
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
  explicit TypedDecoder(const PayloadView& payload) : Decoder(payload) {}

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
      IsFieldShape(*type) ? Repeated(in, tag, *type, value) : Item(in, tag, *type, value);
    }
    clear_up_to(count);
  }

 private:
  static bool IsTagOf(std::uint64_t tag, const Type& type) {
    return static_cast<WireType>(tag & 7) == WireTypeOf(type);
  }

  [[gnu::always_inline]] void Item(Reader& in, std::uint64_t tag, const Type& type, void* value) {
    if (IsTagOf(tag, type)) [[likely]]
      return Single(in, type, value);
    if (type.kind != Kind::kBytes || !NamesBlock(tag, type)) ThrowWrongForm(type);
    type.layout.set_text(value, ReadBlock(in)->view());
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
      case Kind::kArray:
        return Unbox(ReadValue(in.Delimited()), type, value);
      case Kind::kStream:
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
    if (type.kind == Kind::kOptional) return Item(in, tag, item, layout.resize(value, 1));
    const bool in_block = NamesBlock(tag, type);
    const bool packed =
        in_block || (IsPacked(item) && static_cast<WireType>(tag & 7) == WireType::kDelimited);
    if (!packed && !IsTagOf(tag, item) && !NamesBlock(tag, item)) ThrowWrongForm(item);
    const std::string_view packed_bytes = in_block ? ReadBlock(in)->view()
                                          : packed ? in.Delimited()
                                                   : std::string_view();
    const std::size_t count = packed ? CountPacked(packed_bytes, item) : CountRun(in, tag);
    constexpr std::size_t kNodeBytes = 48;
    Charge(count, item.layout.size +
                      (layout.insert != nullptr && item.kind != Kind::kBool ? kNodeBytes : 0));
    if (type.length != 0 && count != type.length) ThrowWrongForm(type);

    if (packed && IsReal(item) && layout.set_text != nullptr && layout.items(value).size == 0)
      return void(layout.set_text(value, packed_bytes));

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
    if (packed && next != nullptr && IsInteger(item)) {
      return WithIntegerType(item, [&]<class Integer>(Integer* /*tag*/) {
        ReadIntegers<Integer>(Reader(packed_bytes), item, next, count);
      });
    }
    Reader packed_in(packed_bytes);
    const auto read = [&](void* one) {
      packed ? Single(packed_in, item, one) : Item(in, tag, item, one);
    };
    for (std::size_t i = 0; i < count; ++i) {
      if (!packed && i != 0) in.Varint();
      if (next != nullptr) {
        read(next + i * item.layout.size);
      } else {
        const internal::TypedStorage one(item);
        read(one[0]);
        if (!layout.insert(value, one[0]))
          throw Error(Code::kBadArguments, "a key appears twice in a " + ToString(type));
      }
    }
    if (!packed_in.done()) Reader::ThrowMalformed();
  }

  template <class Integer>
  static void ReadIntegers(Reader in, const Type& item, std::byte* into, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto bits = static_cast<std::int64_t>(in.Varint());
      const auto number = static_cast<Integer>(bits);
      if (static_cast<std::int64_t>(number) != bits) internal::ThrowMisfit(bits, item);
      std::memcpy(into + i * sizeof number, &number, sizeof number);
    }
    if (!in.done()) Reader::ThrowMalformed();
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

[[gnu::noinline]] void EncodeAny(Types types, void* const* values, Payload& out,
                                 const Destination* to) {
  TypedEncoder encoder(out, to);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i]->kind != Kind::kVoid) encoder.Field(i + 1, *types[i], values[i]);
  }
}

[[gnu::noinline]] void DecodeAny(const PayloadView& payload, Types types, void* const* values) {
  TypedDecoder(payload).Message(payload.bytes, types.size(),
                                [&](std::size_t i) { return std::pair(types[i], values[i]); });
}

}  // namespace

void EncodeItem(std::size_t number, const Type& type, const void* value, Payload& out,
                const Destination* to) {
  TypedEncoder(out, to).Item(number, type, value);
}

void Encode(Types types, void* const* values, Payload& out, const Destination* to) {
  if (!ArePlainNumbers(types)) return EncodeAny(types, values, out, to);
  std::uint8_t* at = out.bytes.Reserve(types.size() * (1 + kMaxVarintBytes));
  for (std::size_t i = 0; i < types.size(); ++i) {
    const bool is_double = types[i]->kind == Kind::kDouble;
    *at++ = PlainTag(i, *types[i]);
    at = is_double ? static_cast<std::uint8_t*>(std::memcpy(at, values[i], 8)) + 8
                   : PutVarint(at, Load(values[i]));
  }
  out.bytes.Commit(at);
}

void Decode(const PayloadView& payload, Types types, void* const* values) {
  if (!ArePlainNumbers(types) || !ReadPlainNumbers(Reader(payload.bytes), types, values))
    DecodeAny(payload, types, values);
}

}  // namespace objwire::proto
