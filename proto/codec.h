// Writes and reads payloads, in the form that value.proto specifies.
//
// The typed codec works on C++ memory through a Type's layout. The dynamic one works on Values,
// and so also serves Types that another process described. Both throw kBadArguments for a value
// that does not fit, kTooLarge past a limit, and kProtocolError for malformed bytes.
#pragma once

#include <span>
#include <vector>

#include "objwire/proto/buffer.h"
#include "objwire/runtime/type.h"

namespace objwire::proto {

inline constexpr int kMaxNesting = 100;
inline constexpr std::size_t kMaxDecodedBytes = std::size_t{512} << 20;

struct Payload {
  Buffer bytes;
  std::vector<Ref> references;

  // What counts against the limit on a message's size.
  std::size_t size() const { return bytes.size() + references.size() * kMaxVarintBytes; }
};

using Types = std::span<const Type* const>;

// A void type takes no field.
void Encode(Types types, void* const* values, Payload& out);
// `values` are default-constructed. A string view ends up pointing into `bytes`.
void Decode(std::string_view bytes, std::span<const Ref> references, Types types,
            void* const* values);

void EncodeDynamic(Types types, std::span<const Value> values, Payload& out);
std::vector<Value> DecodeDynamic(std::string_view bytes, std::span<const Ref> references,
                                 Types types);

// Whether what is written as one type can be read as the other, given range checks.
bool SameWireForm(const Type& a, const Type& b);

}  // namespace objwire::proto
