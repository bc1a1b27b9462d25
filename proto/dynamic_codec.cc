#include <bit>
#include <optional>

#include "objwire/proto/coder.h"
#include "objwire/runtime/internal/alternatives.h"
#include "objwire/runtime/internal/names.h"
#include "objwire/runtime/type_of.h"

namespace objwire::proto {
namespace {

using internal::ThrowMisfit;

constexpr std::size_t kMostBytesAlone = std::size_t{16} << 10;

template <class T>
const T& Expect(const Value& value, const Type& type) {
  const T* alternative = value.If<T>();
  if (alternative == nullptr) ThrowMisfit(value, type);
  return *alternative;
}

class DynamicEncoder : Encoder {
 public:
  DynamicEncoder(Payload& out, const Destination* to) : Encoder(out, to) {}

  void Field(std::size_t number, const Type& type, const Value& value) {
    if (type.kind == Kind::kVoid || (type.kind == Kind::kOptional && value.is_nil())) return;
    if (const auto* array = value.If<AnyArray>(); array != nullptr && type.kind == Kind::kList)
      return Elements(number, type, *array);
    if (type.kind == Kind::kList) return List(number, type, Expect<Value::List>(value, type));
    if (type.kind != Kind::kMap)
      return Tagged(number, type.kind == Kind::kOptional ? type.item() : type, value);
    for (const auto& entry : Expect<Value::Map>(value, type)) {
      out_.Varint(Tag(number, WireType::kDelimited));
      WriteMessage([&] {
        Field(1, *type.item().fields[0].type, entry.first);
        Field(2, *type.item().fields[1].type, entry.second);
      });
    }
  }

 private:
  void Tagged(std::size_t number, const Type& type, const Value& value) {
    if (type.kind == Kind::kBytes) {
      const auto* array = value.If<AnyArray>();
      if (array != nullptr && array->dtype() == Dtype::kUint8 && array->shape().size() == 1)
        return WriteRaw(number, array->bytes());
      return WriteRaw(number, BytesOf(value, type));
    }
    out_.Varint(Tag(number, WireTypeOf(type)));
    Single(type, value);
  }

  static std::string_view BytesOf(const Value& value, const Type& type) {
    const auto& bytes = Expect<Bytes>(value, type);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  void Elements(std::size_t number, const Type& type, const AnyArray& array) {
    const Kind item = type.item().kind;
    const bool as_they_lie = (item == Kind::kFloat && array.dtype() == Dtype::kFloat32) ||
                             (item == Kind::kDouble && array.dtype() == Dtype::kFloat64);
    if (as_they_lie && array.shape().size() == 1 && type.length == 0 && !array.empty())
      return WriteRaw(number, array.bytes());
    List(number, type, Expect<Value::List>(internal::ToLists(array), type));
  }

  void List(std::size_t number, const Type& type, const Value::List& list) {
    if (type.length != 0 && list.size() != type.length) ThrowMisfit(list, type);
    if (list.empty() || !IsPacked(type.item())) {
      for (const Value& item : list) Tagged(number, type.item(), item);
      return;
    }
    out_.Varint(Tag(number, WireType::kDelimited));
    const std::size_t start = out_.Open();
    for (const Value& item : list) Single(type.item(), item);
    out_.Close(start);
  }

  void Record(const Type& type, const Value& value) {
    if (type.kind == Kind::kStruct) {
      return internal::ForEachField(Expect<Value::Map>(value, type), type,
                                    [&](const objwire::Field& field, const Value& item) {
                                      try {
                                        Field(&field - type.fields.data() + 1, *field.type, item);
                                      } catch (Error& error) {
                                        if (error.code() != Code::kBadArguments) throw;
                                        throw std::move(error).Within(Printable(field.name));
                                      }
                                    });
    }
    if (const auto* array = value.If<AnyArray>()) return Record(type, internal::ToLists(*array));
    Value::List scratch;
    const Value::List* list = internal::MembersOfTuple(value, type, scratch);
    if (list == nullptr) ThrowMisfit(value, type);
    for (std::size_t i = 0; i < list->size(); ++i) Field(i + 1, *type.fields[i].type, (*list)[i]);
  }

  void Single(const Type& type, const Value& value) {
    switch (type.kind) {
      case Kind::kBool:
      case Kind::kInt:
      case Kind::kUint: {
        std::int64_t storage = 0;
        Unbox(value, type, &storage);
        return out_.Varint(internal::LoadInteger(type, &storage));
      }
      case Kind::kFloat:
        return out_.Fixed32(std::bit_cast<std::uint32_t>(value.As<float>()));
      case Kind::kDouble:
        return out_.Fixed64(std::bit_cast<std::uint64_t>(value.As<double>()));
      case Kind::kEnum:
        return out_.Varint(internal::UnboxEnum(value, type));
      case Kind::kDuration:
      case Kind::kTime:
        return WriteTime(type, internal::UnboxTime(value, type));
      case Kind::kVariant:
        return WriteVariant([&] {
          const auto [field, content] = internal::ChooseAlternative(value, type);
          Tagged(field.offset + 1, *field.type, content);
        });
      case Kind::kString:
      case Kind::kSelector:
        return WriteString(Expect<std::string>(value, type));
      case Kind::kProtobuf:
        return out_.Delimited(BytesOf(value, type));
      case Kind::kArray: {
        const auto* given = value.If<AnyArray>();
        if (given != nullptr && given->dtype() == type.dtype.value_or(given->dtype()))
          return WriteValue(value);
        AnyArray array;
        Unbox(value, type, &array);
        return WriteValue(std::move(array));
      }
      case Kind::kStream:
        return WriteStream(value.is_nil() ? nullptr : Expect<AnyStream>(value, type).source);
      case Kind::kOptional:
      case Kind::kList:
      case Kind::kMap:
        return WriteMessage([&] { Field(1, type, value); });
      case Kind::kTuple:
      case Kind::kStruct:
        return WriteMessage([&] { Record(type, value); });
      case Kind::kValue:
        return WriteValue(value);
      case Kind::kObject:
      case Kind::kCallback:
        return WriteReference(value.is_nil() ? nullptr : Expect<Ref>(value, type));
      default:
        ThrowMisfit(value, type);
    }
  }
};

class DynamicDecoder : Decoder {
 public:
  // The types may be a peer's, and can make much of nothing, so the budget follows the bytes.
  explicit DynamicDecoder(const PayloadView& payload)
      : Decoder(payload, std::min(kMaxDecodedBytes, (SizeOf(payload) + 64) * 4096)) {}

  // `type_of(i)` is the type of field i + 1.
  template <class TypeAt>
  Value::List Tuple(std::string_view bytes, std::size_t count, TypeAt type_of) {
    std::vector<Member> members = Members(bytes, count, type_of);
    Value::List values;
    values.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      std::optional<Value> value = Finish(members[i], type_of(i));
      values.push_back(value ? *std::move(value) : Zero(type_of(i)));
    }
    return values;
  }

 private:
  // What has been read of one field: at most one item unless it repeats.
  using Member = Value::List;

  static std::size_t SizeOf(const PayloadView& payload) {
    std::size_t bytes = payload.bytes.size();
    for (const BlockPtr& block : payload.blocks) bytes += block->size();
    return bytes;
  }

  template <class TypeAt>
  std::vector<Member> Members(std::string_view bytes, std::size_t count, TypeAt type_of) {
    Charge(count, 2 * sizeof(Value));
    std::vector<Member> members(count);
    for (Reader in(bytes); !in.done();) {
      const std::uint64_t tag = in.Varint();
      if (const std::uint64_t index = (tag >> 3) - 1;
          index < count && type_of(index).kind != Kind::kVoid) {
        Field(in, tag, type_of(index), members[index]);
      } else {
        in.Skip(tag);
      }
    }
    return members;
  }

  void Field(Reader& in, std::uint64_t tag, const Type& type, Member& member) {
    const auto wire_type = static_cast<WireType>(tag & 7);
    const Type& item = IsFieldShape(type) ? type.item() : type;
    const bool repeats = type.kind == Kind::kList || type.kind == Kind::kMap;
    const auto add = [&](Reader& source) {
      Charge(repeats ? 1 : 0, sizeof(Value));
      member.push_back(Single(source, item));
    };
    if (!repeats) member.clear();
    if (wire_type == WireTypeOf(item)) return add(in);
    if (item.kind == Kind::kBytes && NamesBlock(tag, item))
      return member.push_back(BytesInBlock(in));
    const bool in_block = NamesBlock(tag, type);
    if (!in_block && (!repeats || wire_type != WireType::kDelimited)) ThrowWrongForm(type);
    for (Reader packed(in_block ? ReadBlock(in)->view() : in.Delimited()); !packed.done();)
      add(packed);
  }

  Value BytesInBlock(Reader& in) {
    Bytes bytes;
    internal::AssignBytes(bytes, ReadBlock(in)->view());
    return bytes;
  }

  Value Variant(std::string_view bytes, const Type& type) {
    Reader in(bytes);
    const auto [tag, field] = ReadAlternative(in, type);
    const bool in_block = field.type->kind == Kind::kBytes && NamesBlock(tag, *field.type);
    if (!in_block && static_cast<WireType>(tag & 7) != WireTypeOf(*field.type))
      ThrowWrongForm(type);
    Charge(1, 2 * sizeof(Value) + field.name.size() + type.fields.size());
    Value content = in_block ? BytesInBlock(in) : Single(in, *field.type);
    if (!in.done()) ThrowWrongForm(type);
    return internal::BoxAlternative(type, field, std::move(content));
  }

  // Empty for a plain field that was absent.
  static std::optional<Value> Finish(Member& member, const Type& type) {
    if (type.kind == Kind::kList) return std::move(member);
    if (type.kind == Kind::kMap) {
      Value::Map map;
      map.reserve(member.size());
      for (Value& entry : member) {
        auto& pair = *entry.If<Value::List>();
        map.emplace_back(std::move(pair[0]), std::move(pair[1]));
      }
      return map;
    }
    if (!member.empty()) return std::move(member.back());
    return type.kind == Kind::kOptional ? std::optional(Value()) : std::nullopt;
  }

  Value Zero(const Type& type) {
    Reader zeros(std::string_view("\0\0\0\0\0\0\0\0", 8));
    if (type.is_real) return internal::BoxTime(type, {});
    return type.kind == Kind::kVoid ? Value() : Single(zeros, type);
  }

  // An absent member is left out, so that it takes the receiver's default.
  Value Struct(std::string_view bytes, const Type& type) {
    std::vector<Member> members =
        Members(bytes, type.fields.size(),
                [&type](std::size_t i) -> const Type& { return *type.fields[i].type; });
    Value::Map map;
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (std::optional<Value> value = Finish(members[i], *type.fields[i].type)) {
        Charge(1, type.fields[i].name.size());
        map.emplace_back(type.fields[i].name, *std::move(value));
      }
    }
    return map;
  }

  Value Single(Reader& in, const Type& type) {
    switch (type.kind) {
      case Kind::kBool:
        return in.Varint() != 0;
      case Kind::kInt:
        return static_cast<std::int64_t>(in.Varint());
      case Kind::kUint:
        return in.Varint();
      case Kind::kFloat:
        return static_cast<double>(std::bit_cast<float>(in.Fixed32()));
      case Kind::kDouble:
        return std::bit_cast<double>(in.Fixed64());
      case Kind::kDuration:
      case Kind::kTime:
        return internal::BoxTime(type, ReadTime(in, type));
      case Kind::kEnum: {
        Value boxed = internal::BoxEnum(type, static_cast<std::int64_t>(in.Varint()));
        Charge(1, boxed.Footprint() - sizeof(Value) + type.enumerators.size());  // The search too.
        return boxed;
      }
      case Kind::kString:
      case Kind::kSelector:
        return ReadString(in);
      case Kind::kBytes:
      case Kind::kProtobuf: {
        const std::string_view bytes = in.Delimited();
        return Bytes(bytes.begin(), bytes.end());
      }
      case Kind::kValue:
      case Kind::kArray:
        return ReadValue(in.Delimited());
      case Kind::kStream:
        return AnyStream{ReadReference(in)};
      case Kind::kObject:
      case Kind::kCallback:
        return ReadReference(in);
      case Kind::kVoid:
      case Kind::kConverted:
      case Kind::kOpaque:
        ThrowWrongForm(type);
      default:
        break;
    }
    const Nested nested(depth_);
    if (type.kind == Kind::kStruct) return Struct(in.Delimited(), type);
    if (type.kind == Kind::kVariant) return Variant(in.Delimited(), type);
    if (type.kind == Kind::kTuple) {
      return internal::BoxTuple(
          type, Tuple(in.Delimited(), type.fields.size(),
                      [&type](std::size_t i) -> const Type& { return *type.fields[i].type; }));
    }
    return std::move(
        Tuple(in.Delimited(), 1, [only = &type](std::size_t) -> const Type& { return *only; })[0]);
  }
};

}  // namespace

void EncodeDynamic(Types types, std::span<const Value> values, Payload& out,
                   const Destination* to) {
  DynamicEncoder encoder(out, to);
  for (std::size_t i = 0; i < types.size(); ++i) encoder.Field(i + 1, *types[i], values[i]);
}

std::vector<Value> DecodeDynamic(const PayloadView& payload, Types types) {
  return DynamicDecoder(payload).Tuple(payload.bytes, types.size(),
                                       [types](std::size_t i) -> const Type& { return *types[i]; });
}

std::string EncodeAlone(const Value& value) {
  const Type* const type = &TypeOf<Value>();
  Payload payload;
  EncodeDynamic({&type, 1}, {&value, 1}, payload);
  if (!payload.references.empty() || payload.size() > kMostBytesAlone)
    throw Error(Code::kTooLarge, "they hold an object, or take more than 16 KiB");
  return std::string(payload.bytes.view());
}

Value DecodeAlone(std::string_view bytes) {
  const Type* const type = &TypeOf<Value>();
  if (bytes.size() > kMostBytesAlone) return {};
  Result<std::vector<Value>> values = Try([&] { return DecodeDynamic({bytes}, {&type, 1}); });
  return values.ok() ? std::move(std::move(values).value()[0]) : Value();
}

}  // namespace objwire::proto
