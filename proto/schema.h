// Signatures as they travel between processes, and as protobuf descriptors.
#pragma once

#include <vector>

#include "objwire/proto/value.pb.h"
#include "objwire/runtime/type.h"

namespace google::protobuf {
class FileDescriptorProto;
}

namespace objwire::proto {

// Throws kBadArguments if it holds a type that cannot travel.
wire::Signature ToWire(const Signature& signature);

// A signature that another process described. Its types have no layout, and live as long as it
// does.
class ForeignSignature {
 public:
  // Throws kProtocol unless the description is well-formed and within the limits.
  explicit ForeignSignature(const wire::Signature& description);
  ForeignSignature(const ForeignSignature&) = delete;
  ForeignSignature& operator=(const ForeignSignature&) = delete;

  const Signature& get() const { return signature_; }
  const std::vector<Type>& types() const { return types_; }

 private:
  std::vector<Type> types_;
  Signature signature_;
};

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
