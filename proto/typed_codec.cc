#include <algorithm>
#include <bit>

#include "objwire/proto/coder.h"

namespace objwire::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "packed reals are copied as they lie");

const std::byte* At(const void* base, std::size_t offset) {
  return static_cast<const std::byte*>(base) + offset;
}
std::byte* At(void* base, std::size_t offset) { return static_cast<std::byte*>(base) + offset; }

bool IsReal(const Type& type) { return type.kind == Kind::kFloat || type.kind == Kind::kDouble; }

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
    if (type.bits == 64 && type.kind != Kind::kEnum) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, value, sizeof bits);
      return out_.Varint(bits);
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
      case Kind::kMessage:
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
        throw Error(
            Code::kBadArguments,
            ToString(type) + " cannot travel to another process; declare it with OBJWIRE_STRUCT");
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
    if (type.kind == Kind::kDouble || (type.bits == 64 && type.kind != Kind::kEnum)) {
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
      case Kind::kMessage:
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
    Reader packed_in(packed_bytes);
    Reader& source = packed ? packed_in : in;
    for (std::size_t i = 0; i < count; ++i) {
      if (!packed && i != 0) in.Varint();
      if (next != nullptr) {
        Single(source, item, next + i * item.layout.size);
      } else {
        const internal::Values one(item);
        Single(source, item, one[0]);
        if (!layout.insert(value, one[0]))
          throw Error(Code::kBadArguments, "a key appears twice in a " + ToString(type));
      }
    }
    if (!packed_in.done()) Reader::ThrowMalformed();
  }
};

}  // namespace

void Encode(Types types, void* const* values, Payload& out) {
  TypedEncoder encoder(out);
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i]->kind != Kind::kVoid) encoder.Field(i + 1, *types[i], values[i]);
  }
}

void Decode(std::string_view bytes, std::span<const Ref> references, Types types,
            void* const* values) {
  TypedDecoder(references).Message(bytes, types.size(), [&](std::size_t i) {
    return std::pair(types[i], values[i]);
  });
}

}  // namespace objwire::proto
