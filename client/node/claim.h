// How a node proves that a name is its own, from a connection that it has lost.
#pragma once

#include <cstdint>

namespace objwire::nodes {

// A claim is 48 bits that stand for a node, and 16 that count its connections to brokers.
inline std::uint64_t MakeClaim(std::uint64_t node, std::uint64_t connection) {
  return node << 16 | (connection & 0xffff);
}
inline std::uint64_t NodeOf(std::uint64_t claim) { return claim >> 16; }
// Whether `claim` is the same node's as `other`, and no older.
inline bool Supersedes(std::uint64_t claim, std::uint64_t other) {
  return NodeOf(claim) == NodeOf(other) && static_cast<std::int16_t>(claim - other) >= 0;
}

}  // namespace objwire::nodes
