// Writes and reads payloads, in the form that value.proto specifies.
//
// The typed codec works on C++ memory through a Type's layout. The dynamic one works on Values,
// and on Types as a peer would see them, with no conversions. Both throw kBadArguments for a value
// that does not fit, kTooLarge past a limit, and kProtocolError for malformed bytes.
#pragma once

#include <span>
#include <vector>

#include "objwire/proto/buffer.h"
#include "objwire/runtime/type.h"

namespace objwire::proto {

inline constexpr int kMaxNesting = 100;
inline constexpr std::size_t kMaxDecodedBytes = std::size_t{512} << 20;

using internal::Block;
using internal::BlockPtr;

// All that a decoder reads.
struct PayloadView {
  std::string_view bytes{};
  std::span<const Ref> references{};
  std::span<const BlockPtr> blocks{};
};

// A message, with the objects and the large runs of bytes that it names by their index.
struct Payload {
  // What a block counts beyond its own bytes.
  static constexpr std::size_t kBlockOverhead = 256;

  Buffer bytes;
  std::vector<Ref> references;
  std::vector<BlockPtr> blocks;
  bool has_new_kinds = false;  // Arrays, streams or variants, which not every peer takes.
  bool has_streams = false;    // Known only where it was encoded.

  PayloadView view() const { return {bytes.view(), references, blocks}; }
  std::size_t block_bytes() const {
    std::size_t total = 0;
    for (const BlockPtr& block : blocks) total += block->size() + kBlockOverhead;
    return total;
  }
  // What counts against the limit on a message's size.
  std::size_t size() const {
    return bytes.size() + references.size() * kMaxVarintBytes + block_bytes();
  }
  // Whether it needs a peer whose Hello says `takes_blocks`.
  bool is_extended() const { return has_new_kinds || !blocks.empty(); }
  void ClearBlocks() {
    blocks.clear();
    has_new_kinds = has_streams = false;
  }
};

// Whom a payload is for. An encoder asks only once it meets something large, and then puts that in
// memory which those readers can map.
class Destination {
 public:
  virtual Readers readers() const = 0;

 protected:
  ~Destination() = default;
};

using Types = std::span<const Type* const>;

// A void type takes no field. `to` may be null.
void Encode(Types types, void* const* values, Payload& out, const Destination* to = nullptr);
// One item of a list, or the value of an optional, as field `number`.
void EncodeItem(std::size_t number, const Type& type, const void* value, Payload& out,
                const Destination* to);
// `values` are default-constructed. A string view ends up pointing into the payload's bytes.
void Decode(const PayloadView& payload, Types types, void* const* values);

void EncodeDynamic(Types types, std::span<const Value> values, Payload& out,
                   const Destination* to = nullptr);
std::vector<Value> DecodeDynamic(const PayloadView& payload, Types types);

// A small Value as a payload of its own, to go inside another message. Throws if it holds objects
// or takes more than 16 KiB.
std::string EncodeAlone(const Value& value);
// Nil for what EncodeAlone would not have written.
Value DecodeAlone(std::string_view bytes);

// For a peer that takes no blocks: the message, with each block in its place. The payload must
// have no new kinds.
Buffer InlineBlocks(const PayloadView& payload, Types types);

}  // namespace objwire::proto
