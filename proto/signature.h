// Signatures as they travel between processes.
#pragma once

#include <vector>

#include "objwire/proto/value.pb.h"
#include "objwire/runtime/type.h"

namespace objwire::proto {

// Throws kBadArguments if it holds a type that cannot travel.
wire::Signature ToWire(const Signature& signature);

// A signature that another process described. Its types have no layout, and live as long as it
// does.
class ForeignSignature {
 public:
  // Throws kProtocolError unless the description is well-formed and within the limits.
  explicit ForeignSignature(const wire::Signature& description);
  ForeignSignature(const ForeignSignature&) = delete;
  ForeignSignature& operator=(const ForeignSignature&) = delete;

  const Signature& get() const { return signature_; }
  std::span<Type> types() { return types_; }
  std::span<const Type> types() const { return types_; }

 private:
  std::vector<Type> types_;
  Signature signature_;
};

}  // namespace objwire::proto
