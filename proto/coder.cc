#include "objwire/proto/coder.h"

namespace objwire::proto {

WireType WireTypeOfConverted(const Type& type) { return WireTypeOf(type.on_wire()); }

void ThrowNoAlternative(const Type& variant, const Field& alternative) {
  throw Error(Code::kBadArguments,
              "the receiver's " + variant.name + " has no " + Printable(alternative.name));
}

void ThrowNestedTooFar() {
  throw Error(Code::kTooLarge, "the data is nested past the limit of " +
                                   std::to_string(kMaxNesting) + " protobuf messages");
}

void ThrowCannotTravel(const Type& type) {
  throw Error(Code::kBadArguments,
              ToString(type) + " cannot travel to another process; declare it with OBJWIRE_STRUCT");
}

void ThrowWrongForm(const Type& type) {
  throw Error(Code::kBadArguments, "the data is not a valid " + ToString(type));
}

void Encoder::WriteReference(Ref ref) {
  if (!ref) return out_.Varint(0);
  payload_.references.push_back(std::move(ref));
  out_.Varint(payload_.references.size());
}

void Encoder::WriteStream(Ref source) {
  if (source) payload_.has_new_kinds = payload_.has_streams = true;
  WriteReference(std::move(source));
}

void Encoder::WriteAsBlock(std::uint32_t tag, std::string_view bytes) {
  payload_.blocks.push_back(Block::Copy(bytes, readers()));
  out_.Varint(tag);
  out_.Varint(payload_.blocks.size());
}

Ref Decoder::ReadReference(Reader& in) const {
  const std::uint64_t index = in.Varint();
  if (index > references_.size())
    throw Error(Code::kProtocolError, "the data names a reference that its frame lacks");
  return index == 0 ? nullptr : references_[index - 1];
}

const BlockPtr& Decoder::ReadBlock(Reader& in) {
  const std::uint64_t number = in.Varint();
  if (number > blocks_.size() || number <= blocks_read_) {
    throw Error(Code::kProtocolError,
                "the data names a block that its frame lacks, or names one out of order");
  }
  blocks_read_ = number;
  return blocks_[number - 1];
}

void ThrowOverBudget() {
  throw Error(Code::kTooLarge,
              "the data would take too much memory once decoded; the limit is 512 MiB");
}

Decoder::Alternative Decoder::ReadAlternative(Reader& in, const Type& variant) {
  const std::uint64_t tag = in.done() ? 0 : in.Varint();
  if ((tag >> 3) - 1 >= variant.fields.size()) ThrowWrongForm(variant);
  return {tag, variant.fields[(tag >> 3) - 1]};
}

}  // namespace objwire::proto
