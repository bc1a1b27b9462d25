// Keeps objects alive while one peer holds references to them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "objwire/runtime/ref.h"

namespace objwire::session {

// Not thread-safe: its session guards it. It hands back the references that it lets go of, for the
// caller to drop outside that lock.
class ExportTable {
 public:
  static constexpr std::uint64_t kRootId = 0;
  static constexpr std::size_t kCapacity = std::size_t{1} << 22;

  explicit ExportTable(Ref root);

  bool HasRoomFor(std::size_t objects) const { return held_ + objects <= kCapacity; }
  // Counts one more send of `object`, which keeps its id while it is held.
  std::uint64_t Retain(const Ref& object);

  // Undoes `count` sends; returns the object if none is left. Throws kProtocolError, changing
  // nothing, if the peer releases more than it was sent.
  [[nodiscard]] Ref Release(std::uint64_t id, std::uint64_t count);

  // Nil if the object was revoked. Throws kProtocolError for an id that the peer does not hold.
  const Ref& Find(std::uint64_t id) const;

  std::optional<std::uint64_t> IdIfHeld(const Ref& object);
  // Lets go of an object that is held, whose id stays reserved until the peer releases it. The
  // caller must have a reference of its own.
  void Revoke(std::uint64_t id);

  [[nodiscard]] std::vector<Ref> Clear();
  // Not the root.
  std::vector<Ref> All() const;

  // Not counting the root.
  std::size_t size() const { return held_; }

 private:
  // An id is a slot's index and, above it, how often the slot has been reused; so none comes twice.
  static constexpr unsigned kIndexBits = 23;

  // Packed, and chained through indices, as there may be millions. Index 0, the root's, ends a
  // chain.
  struct Slot {
    Ref object;
    std::uint64_t sends = 0;
    std::uint64_t reuses : 62 - kIndexBits = 0;
    std::uint64_t next : kIndexBits = 0;  // In its bucket, or among the free slots.
  };

  std::uint64_t IdOf(std::size_t index) const {
    return std::uint64_t{slots_[index].reuses} << kIndexBits | index;
  }
  std::size_t IndexOf(std::uint64_t id) const;
  std::uint32_t& BucketOf(const Ref& object);
  // 0 if it is not held.
  std::uint32_t Locate(const Ref& object);
  void AddToBucket(std::uint32_t index);
  void RemoveFromBucket(std::uint32_t index);

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> buckets_ = std::vector<std::uint32_t>(4);
  std::uint32_t first_free_ = 0;
  std::size_t held_ = 0;
};

}  // namespace objwire::session
