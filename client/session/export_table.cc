#include "objwire/client/session/export_table.h"

namespace objwire::session {

ExportTable::ExportTable(Ref root) { slots_.push_back({std::move(root), 1}); }

std::uint32_t& ExportTable::BucketOf(const Ref& object) {
  const std::uint64_t mixed =
      reinterpret_cast<std::uintptr_t>(object.object()) * 0x9e3779b97f4a7c15;
  return buckets_[(mixed >> 32) & (buckets_.size() - 1)];
}

std::uint32_t ExportTable::Locate(const Ref& object) {
  std::uint32_t index = BucketOf(object);
  while (index != 0 && slots_[index].object != object) index = slots_[index].next;
  return index;
}

void ExportTable::AddToBucket(std::uint32_t index) {
  slots_[index].next = std::exchange(BucketOf(slots_[index].object), index);
}

void ExportTable::RemoveFromBucket(std::uint32_t index) {
  std::uint32_t& first = BucketOf(slots_[index].object);
  if (first == index) {
    first = slots_[index].next;
    return;
  }
  std::uint32_t before = first;
  while (slots_[before].next != index) before = slots_[before].next;
  slots_[before].next = slots_[index].next;
}

std::uint64_t ExportTable::Retain(const Ref& object) {
  std::uint32_t index = Locate(object);
  if (index == 0) {
    if (++held_ > buckets_.size()) {
      buckets_.assign(2 * buckets_.size(), 0);
      for (std::uint32_t other = 1; other < slots_.size(); ++other) {
        if (slots_[other].object) AddToBucket(other);
      }
    }
    if (first_free_ == 0 && slots_.size() == slots_.capacity())
      slots_.reserve(slots_.size() + slots_.size() / 4 + 2);
    index = first_free_ != 0 ? first_free_ : slots_.size();
    first_free_ = first_free_ != 0 ? slots_[index].next : slots_.emplace_back().next;
    slots_[index].object = object;
    AddToBucket(index);
  }
  ++slots_[index].sends;
  return IdOf(index);
}

std::size_t ExportTable::IndexOf(std::uint64_t id) const {
  const std::size_t index = id & ((std::size_t{1} << kIndexBits) - 1);
  if (index >= slots_.size() || IdOf(index) != id || slots_[index].sends == 0) {
    throw Error(Code::kProtocolError, "the peer named an object that it was not given");
  }
  return index;
}

const Ref& ExportTable::Find(std::uint64_t id) const { return slots_[IndexOf(id)].object; }

Ref ExportTable::Release(std::uint64_t id, std::uint64_t count) {
  const std::size_t index = IndexOf(id);
  Slot& slot = slots_[index];
  if (id == kRootId || count > slot.sends)
    throw Error(Code::kProtocolError, "the peer released more than it was sent");
  slot.sends -= count;
  if (slot.sends != 0) return nullptr;
  if (slot.object) RemoveFromBucket(index);
  // A slot whose ids have run out is never used again.
  if (++slot.reuses != 0) slot.next = std::exchange(first_free_, index);
  --held_;
  return std::move(slot.object);
}

std::optional<std::uint64_t> ExportTable::IdIfHeld(const Ref& object) {
  const std::uint32_t index = Locate(object);
  return index != 0 ? std::optional(IdOf(index)) : std::nullopt;
}

void ExportTable::Revoke(std::uint64_t id) {
  const std::size_t index = IndexOf(id);
  RemoveFromBucket(index);
  slots_[index].object = nullptr;
}

std::vector<Ref> ExportTable::All() const {
  std::vector<Ref> objects;
  for (std::size_t index = 1; index < slots_.size(); ++index) {
    if (slots_[index].object) objects.push_back(slots_[index].object);
  }
  return objects;
}

std::vector<Ref> ExportTable::Clear() {
  std::vector<Ref> objects;
  for (Slot& slot : std::exchange(slots_, {})) objects.push_back(std::move(slot.object));
  buckets_ = std::vector<std::uint32_t>(4);
  first_free_ = 0;
  held_ = 0;
  return objects;
}

}  // namespace objwire::session
