#include "objwire/proto/coder.h"

namespace objwire::proto {
namespace {

// Copies a message field by field, and enters only those that could name a block.
class Inliner : Decoder {
 public:
  explicit Inliner(const PayloadView& payload) : Decoder(payload) {}

  // `type_of(i)` is the type of field i + 1.
  template <class TypeAt>
  void Message(std::string_view bytes, std::size_t count, TypeAt type_of) {
    for (Reader in(bytes); !in.done();) {
      const std::string_view rest = bytes.substr(bytes.size() - in.left());
      const std::uint64_t tag = in.Varint();
      const std::uint64_t index = (tag >> 3) - 1;
      const Type* field = index < count ? &type_of(index) : nullptr;
      const Type* item = field != nullptr && IsFieldShape(*field) ? &field->item() : field;
      if (field != nullptr && (NamesBlock(tag, *field) || NamesBlock(tag, *item))) {
        Inline(Tag(index + 1, WireType::kDelimited), in);
      } else if (field != nullptr && IsMessage(*item) &&
                 tag == Tag(index + 1, WireType::kDelimited)) {
        Within(tag, [&] { Item(in.Delimited(), *item); });
      } else {
        CopyField(in, tag, rest);
      }
    }
  }

  Buffer out;

 private:
  static bool IsMessage(const Type& type) {
    return IsFieldShape(type) || type.kind == Kind::kTuple || type.kind == Kind::kStruct ||
           type.kind == Kind::kValue;
  }

  void Inline(std::uint64_t tag, Reader& in) {
    out.Varint(tag);
    out.Delimited(ReadBlock(in)->view());
  }

  template <class Body>
  void Within(std::uint64_t tag, Body body) {
    const Nested nested(depth_);
    out.Varint(tag);
    const std::size_t start = out.Open();
    body();
    out.Close(start);
  }

  void Item(std::string_view bytes, const Type& type) {
    if (type.kind == Kind::kValue) return AnyValue(bytes);
    const bool wraps = IsFieldShape(type);
    Message(bytes, wraps ? 1 : type.fields.size(), [&type, wraps](std::size_t i) -> const Type& {
      return wraps ? type : *type.fields[i].type;
    });
  }

  void AnyValue(std::string_view bytes) {
    for (Reader in(bytes); !in.done();) {
      const std::string_view rest = bytes.substr(bytes.size() - in.left());
      if (const std::uint64_t tag = in.Varint(); tag == kBlockValue) {
        Inline(kBytesValue, in);
      } else if (tag == kListValue || tag == kMapValue) {
        Within(tag, [&] {
          for (Reader items(in.Delimited()); !items.done();)
            Within(items.Varint(), [&] { AnyValue(items.Delimited()); });
        });
      } else {
        CopyField(in, tag, rest);
      }
    }
  }

  // `rest` starts with the tag.
  void CopyField(Reader& in, std::uint64_t tag, std::string_view rest) {
    in.Skip(tag);
    out.Append(rest.substr(0, rest.size() - in.left()));
  }
};

}  // namespace

Buffer InlineBlocks(const PayloadView& payload, Types types) {
  Inliner inliner(payload);
  inliner.Message(payload.bytes, types.size(),
                  [types](std::size_t i) -> const Type& { return *types[i]; });
  return std::move(inliner.out);
}

}  // namespace objwire::proto
