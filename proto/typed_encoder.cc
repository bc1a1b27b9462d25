#include <algorithm>

#include "objwire/proto/typed_coder.h"
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/internal/names.h"

namespace objwire::proto {
namespace {

using internal::At;

std::uint64_t Load(const void* value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  return bits;
}

class TypedEncoder : Encoder {
 public:
  TypedEncoder(Payload& out, const Destination* to) : Encoder(out, to) {}

  [[gnu::always_inline]] void Field(std::size_t number, const Type& type, const void* value) {
    if (IsFieldShape(type)) return Repeated(number, type, value);
    if (type.kind == Kind::kConverted) [[unlikely]]
      return ConvertedField(number, type, value);
    if (type.kind != Kind::kVoid) Item(number, type, value);
  }

  [[gnu::always_inline]] void Item(std::size_t number, const Type& type, const void* value) {
    if (type.kind == Kind::kBytes) return WriteRaw(number, type.layout.get_text(value, scratch_));
    if (type.kind == Kind::kConverted) [[unlikely]]
      return ConvertedItem(number, type, value);
    out_.Varint(Tag(number, WireTypeOf(type)));
    Single(type, value);
  }

 private:
  // What a converted value travels as.
  struct OnWire : internal::TypedStorage {
    OnWire(const Type& converted, const void* value) : TypedStorage(converted.item()) {
      internal::ToWire(converted, value, (*this)[0]);
    }
  };
  [[gnu::noinline]] void ConvertedField(std::size_t number, const Type& type, const void* value) {
    Field(number, type.item(), OnWire(type, value)[0]);
  }
  [[gnu::noinline]] void ConvertedItem(std::size_t number, const Type& type, const void* value) {
    Item(number, type.item(), OnWire(type, value)[0]);
  }
  [[gnu::noinline]] void ConvertedSingle(const Type& type, const void* value) {
    Single(type.item(), OnWire(type, value)[0]);
  }

  [[gnu::noinline]] void Variant(const Type& type, const void* value) {
    const auto [content, index] = type.layout.chosen(value);
    const auto field = std::ranges::find(type.fields, index, &objwire::Field::offset);
    if (field->type->kind == Kind::kVoid) ThrowNoAlternative(type, *field);
    WriteVariant([&] { Item(field - type.fields.begin() + 1, *field->type, content); });
  }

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
      case Kind::kEnum: {
        const std::int64_t number = type.layout.get_number(value);
        return out_.Varint(type.renumbering != nullptr ? (*type.renumbering)(number) : number);
      }
      case Kind::kDuration:
      case Kind::kTime:
        return WriteTime(type, internal::LoadTime(type, value));
      case Kind::kVariant:
        return Variant(type, value);
      case Kind::kConverted:
        return ConvertedSingle(type, value);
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
    if (items.size >= FlatRecord::kFewestItems || type.layout.each != nullptr) {
      if (const FlatRecord record(item); !record.members().empty())
        return WriteRecords(tag, record, type, value, items);
    }
    auto write = [&](const void* one) { packed ? Single(item, one) : Item(number, item, one); };
    for (std::size_t i = 0; i < items.size; ++i) write(At(items.data, i * item.layout.size));
    if (type.layout.each != nullptr) ForEachItem(type, value, write);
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

  template <class Use>
  static void ForEachItem(const Type& type, const void* value, Use& use) {
    type.layout.each(
        value, [](void* context, const void* one) { (*static_cast<Use*>(context))(one); }, &use);
  }

  void WriteRecords(std::uint32_t tag, const FlatRecord& record, const Type& type,
                    const void* value, Layout::Items items) {
    // An empty list adds no level.
    const bool too_deep = depth_ >= kMaxNesting;
    auto write = [&](const void* one) {
      if (too_deep) ThrowNestedTooFar();
      WriteRecord(tag, record, one);
    };
    const std::size_t stride = type.item().layout.size;
    for (std::size_t i = 0; i < items.size; ++i) write(At(items.data, i * stride));
    if (type.layout.each != nullptr) ForEachItem(type, value, write);
  }

  [[gnu::always_inline]] void WriteRecord(std::uint32_t tag, const FlatRecord& record,
                                          const void* one) {
    using Form = FlatRecord::Form;
    const std::size_t room = (record.members().size() + 1) * (1 + kMaxVarintBytes);
    std::uint8_t* at = PutVarint(out_.Reserve(room), tag) + 1;
    const std::size_t start = at - out_.data();
    for (const FlatRecord::Member member : record.members()) {
      const std::byte* value = At(one, member.offset);
      *at = member.tag;
      if (member.form == Form::kVarint) {
        at = PutVarint(at + 1, Load(value));
      } else if (member.form == Form::kFixed64) {
        at = static_cast<std::uint8_t*>(std::memcpy(at + 1, value, 8)) + 8;
      } else if (member.form == Form::kString) {
        const std::string_view text = *reinterpret_cast<const std::string*>(value);
        CheckUtf8(text);
        out_.Commit(PutVarint(at + 1, text.size()));
        at = CopyBytes(out_.Reserve(text.size() + room), text);
      }
    }
    out_.Commit(at);
    out_.Close(start);
  }

  std::string scratch_;
};

[[gnu::noinline]] void EncodeAny(Types types, void* const* values, Payload& out,
                                 const Destination* to) {
  TypedEncoder encoder(out, to);
  for (std::size_t i = 0; i < types.size(); ++i) encoder.Field(i + 1, *types[i], values[i]);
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

}  // namespace objwire::proto
