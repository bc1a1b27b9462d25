// Signatures that a peer describes, all that is derived from them, and payloads read through them.
#include <google/protobuf/descriptor.pb.h>

#include "objwire/proto/codec.h"
#include "objwire/proto/descriptor.h"
#include "objwire/proto/signature.h"
#include "objwire/runtime/internal/matching.h"
#include "objwire/tests/fuzz/fuzz.h"

namespace objwire::fuzz {
namespace {

// Stock protobuf parses the description, so it is made here, well-formed or not.
wire::Signature Describe(Choices& choices) {
  wire::Signature description;
  const std::uint32_t count = 1 + choices.Below(12);
  for (std::uint32_t i = 0; i < count; ++i) {
    wire::Type& type = *description.add_types();
    type.set_kind(static_cast<wire::Type::Kind>(choices.Below(wire::Type::Kind_ARRAYSIZE + 1)));
    type.set_bits(8 * choices.Below(9));
    type.set_length(choices.Below(3));
    type.set_name(std::string(choices.Bytes(choices.Below(3))));
    for (std::uint32_t fields = choices.Below(4); fields > 0; --fields) {
      wire::Type::Field& field = *type.add_fields();
      field.set_name(std::string(choices.Bytes(choices.Below(3))));
      field.set_type(choices.Below(count + 1));
    }
    for (std::uint32_t enumerators = choices.Below(3); enumerators > 0; --enumerators) {
      wire::Type::Enumerator& enumerator = *type.add_enumerators();
      enumerator.set_name(std::string(choices.Bytes(1)));
      enumerator.set_number(choices.Below(3));
    }
  }
  description.set_result(choices.Below(count + 1));
  for (std::uint32_t arguments = choices.Below(3); arguments > 0; --arguments)
    description.add_arguments(choices.Below(count + 1));
  return description;
}

}  // namespace

void Fuzz(std::string_view input) {
  Choices choices(input);
  const proto::ForeignSignature foreign(Describe(choices));
  const Signature& signature = foreign.get();
  Require(!Encoding(signature).empty(), "it has a type encoding");
  Require(!proto::SchemaOf({{"method", &signature, {}}}).empty(), "it has a schema");
  for (const Type& type : foreign.types()) {
    std::vector<std::string> risks;
    const internal::Match match(type, *signature.result, &risks);
  }
  const std::vector<Value> values = proto::DecodeDynamic({choices.rest()}, signature.arguments);
  proto::Payload again;
  proto::EncodeDynamic(signature.arguments, values, again);
}

}  // namespace objwire::fuzz
