// Signatures as protobuf describes them, for stock protobuf and its tools.
#pragma once

#include <string>
#include <vector>

#include "objwire/runtime/type.h"

namespace google::protobuf {
class FileDescriptorProto;
}

namespace objwire::proto {

// A file with the messages `Arguments` and `Result`, through which stock protobuf reads and writes
// the payloads of `signature`. It imports value.proto.
google::protobuf::FileDescriptorProto DescriptorOf(const Signature& signature);

struct NamedSignature {
  std::string selector;
  const Signature* signature = nullptr;
  std::vector<std::string> argument_names;
};

// The text of one .proto file that has those messages for each signature, and imports nothing.
std::string SchemaOf(const std::vector<NamedSignature>& methods);

}  // namespace objwire::proto
