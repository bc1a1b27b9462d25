#include <algorithm>
#include <deque>
#include <memory>
#include <ranges>

#include "objwire/proto/typed_coder.h"
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/internal/names.h"

namespace objwire::proto {
namespace {

using internal::At;

// Constructing one is quicker than growing the one that is there.
void AssignText(std::string& to, std::string_view text) {
  std::string made(text);
  std::destroy_at(&to);
  std::construct_at(&to, std::move(made));
}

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

  // The same where members may be converted. A list can come in several runs, so they are all read
  // in the types that they travel as, and converted at the end.
  template <class Member>
  [[gnu::noinline]] void MessageToConvert(std::string_view bytes, std::size_t count,
                                          Member member) {
    std::vector<bool> present(count);
    for (Reader in(bytes); !in.done();) {
      const std::uint64_t tag = in.Varint();
      if (const std::uint64_t index = (tag >> 3) - 1; index < count) present[index] = true;
      in.Skip(tag);
    }
    struct Step {
      const Type& type;
      void* value;
      internal::TypedStorage wire{type.item()};
    };
    std::deque<Step> steps;
    std::vector<std::pair<const Type*, void*>> members;
    for (std::size_t i = 0; i < count; ++i) {
      auto& [type, value] = members.emplace_back(member(i));
      const Type& form = type->on_wire();
      // An absent field keeps its default, unless that is how an empty one is written.
      if (!present[i] && depth_ != 0 && (!IsFieldShape(form) || form.length != 0)) continue;
      for (; type->kind == Kind::kConverted; type = &type->item())
        value = steps.emplace_back(Receivable(*type), value).wire[0];
    }
    Message(bytes, count, [&members](std::size_t i) { return members[i]; });
    for (const Step& step : steps | std::views::reverse)
      internal::FromWire(step.type, step.value, step.wire[0]);
  }

 private:
  static const Type& Receivable(const Type& converted) {
    if (converted.layout.from_wire == nullptr) internal::ThrowCannotReceive(converted);
    return converted;  // NOLINT(bugprone-return-const-ref-from-parameter): no Type is a temporary.
  }

  // `read(type, wire)` reads what the value travels as.
  template <class Read>
  [[gnu::noinline]] static void Converted(const Type& type, void* value, Read read) {
    const internal::TypedStorage wire(Receivable(type).item());
    read(type.item(), wire[0]);
    internal::FromWire(type, value, wire[0]);
  }

  [[gnu::noinline]] void Variant(std::string_view bytes, const Type& type, void* value) {
    const Nested nested(depth_);
    Reader in(bytes);
    const auto [tag, field] = ReadAlternative(in, type);
    if (field.type->kind == Kind::kVoid) ThrowNoAlternative(type, field);
    Item(in, tag, *field.type, type.layout.choose(value, field.offset));
    if (!in.done()) ThrowWrongForm(type);
  }

  static bool IsTagOf(std::uint64_t tag, const Type& type) {
    return static_cast<WireType>(tag & 7) == WireTypeOf(type);
  }

  [[gnu::always_inline]] void Item(Reader& in, std::uint64_t tag, const Type& type, void* value) {
    if (IsTagOf(tag, type)) [[likely]]
      return Single(in, type, value);
    OddItem(in, tag, type, value);
  }

  [[gnu::noinline]] void OddItem(Reader& in, std::uint64_t tag, const Type& type, void* value) {
    if (type.kind == Kind::kVoid) return in.Skip(tag);
    if (type.kind == Kind::kConverted)
      return Converted(type, value,
                       [&](const Type& form, void* wire) { Item(in, tag, form, wire); });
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
      case Kind::kEnum: {
        auto number = static_cast<std::int64_t>(in.Varint());
        const bool named = type.renumbering != nullptr || internal::HasEnumerator(type, number);
        if (type.renumbering != nullptr) number = (*type.renumbering)(number);
        if (!named || !type.layout.set_number(value, number)) internal::ThrowMisfit(number, type);
        return;
      }
      case Kind::kDuration:
      case Kind::kTime: {
        const AnyDuration time = ReadTime(in, type);
        if (!type.layout.set_time(value, time))
          internal::ThrowMisfit(internal::BoxTime(type, time), type);
        return;
      }
      case Kind::kVoid:
        return void(in.Delimited());
      case Kind::kVariant:
        return Variant(in.Delimited(), type, value);
      case Kind::kConverted:
        return Converted(type, value,
                         [&](const Type& form, void* wire) { Single(in, form, wire); });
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
        const auto member = [fields = type.fields.data(), value](std::size_t i) {
          return std::pair<const Type*, void*>(fields[i].type, At(value, fields[i].offset));
        };
        if (type.has_conversion)
          return MessageToConvert(in.Delimited(), type.fields.size(), member);
        return Message(in.Delimited(), type.fields.size(), member);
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
    const std::size_t count =
        packed ? CountPacked(packed_bytes, item.on_wire()) : CountRun(in, tag);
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
    if (!packed && count >= FlatRecord::kFewestItems) {
      if (const FlatRecord record(item); !record.members().empty())
        return next != nullptr ? ReadRecords(in, record, item, next, count)
                               : InsertRecords(in, record, type, value, count);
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
        Insert(type, value, one[0]);
      }
    }
    if (!packed_in.done()) Reader::ThrowMalformed();
  }

  static void Insert(const Type& type, void* value, void* item) {
    if (type.layout.insert(value, item)) return;
    throw Error(Code::kBadArguments,
                type.kind == Kind::kMap
                    ? "a key appears twice in a " + ToString(type)
                    : "an item appears twice in a set of " + ToString(type.item()));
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
      // One from another encoder may take the general path.
      if (!ReadRecord<false>(Reader(in.Delimited()), record, next)) Other(whole, item, next);
    }
  }

  void InsertRecords(Reader& in, const FlatRecord& record, const Type& type, void* value,
                     std::size_t count) {
    static_cast<void>(Nested(depth_));
    const Type& item = type.item();
    // A struct could have members that are not declared, which must not be left moved from.
    const bool reuses = item.kind == Kind::kTuple;
    const internal::TypedStorage reused(item);
    for (std::size_t i = 0; i < count; ++i) {
      if (i != 0) in.Varint();
      Reader whole = in;
      if (const Reader fields(in.Delimited());
          reuses && ReadRecord<true>(fields, record, At(reused[0], 0))) {
        Insert(type, value, reused[0]);
      } else {
        const internal::TypedStorage fresh(item);
        Other(whole, item, fresh[0]);
        Insert(type, value, fresh[0]);
      }
    }
  }

  template <bool kNeedsAll>
  [[gnu::always_inline]] static bool ReadRecord(Reader in, const FlatRecord& record,
                                                std::byte* into) {
    for (const FlatRecord::Member member : record.members()) {
      if (member.form == FlatRecord::Form::kPassedOver) [[unlikely]] {
        in.SkipField(member.tag >> 3);
      } else if (!in.TakeByte(member.tag)) [[unlikely]] {
        if constexpr (kNeedsAll) return false;
      } else if (member.form == FlatRecord::Form::kString) {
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

// False if they are not exactly as Encode writes them.
bool ReadPlainNumbers(Reader in, Types types, void* const* values) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!in.TakeByte(PlainTag(i, *types[i]))) return false;
    const std::uint64_t bits = types[i]->kind == Kind::kDouble ? in.Fixed64() : in.Varint();
    std::memcpy(values[i], &bits, sizeof bits);
  }
  return in.done();
}

[[gnu::noinline]] void DecodeAny(const PayloadView& payload, Types types, void* const* values) {
  const auto member = [&](std::size_t i) { return std::pair(types[i], values[i]); };
  if (std::ranges::contains(types, Kind::kConverted, &Type::kind)) [[unlikely]]
    return TypedDecoder(payload).MessageToConvert(payload.bytes, types.size(), member);
  TypedDecoder(payload).Message(payload.bytes, types.size(), member);
}

}  // namespace

void Decode(const PayloadView& payload, Types types, void* const* values) {
  if (!ArePlainNumbers(types) || !ReadPlainNumbers(Reader(payload.bytes), types, values))
    DecodeAny(payload, types, values);
}

}  // namespace objwire::proto
