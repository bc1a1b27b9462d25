#include "objwire/client/session/export_table.h"

namespace objwire::session {

ExportTable::ExportTable(Ref root) { slots_.push_back({std::move(root), kRootId, 1}); }

std::uint64_t ExportTable::Retain(const Ref& object) {
  const auto [entry, added] = indices_.try_emplace(object.object());
  if (added) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.push_back({.id = slots_.size()});
    }
    entry->second = free_.back();
    free_.pop_back();
    slots_[entry->second].object = object;
    ++held_;
  }
  Slot& slot = slots_[entry->second];
  ++slot.sends;
  return slot.id;
}

std::size_t ExportTable::IndexOf(std::uint64_t id) const {
  const std::size_t index = id & ((std::size_t{1} << kIndexBits) - 1);
  if (index >= slots_.size() || slots_[index].id != id || slots_[index].sends == 0) {
    throw Error(Code::kProtocol, "the peer named an object that it was not given");
  }
  return index;
}

const Ref& ExportTable::Find(std::uint64_t id) const { return slots_[IndexOf(id)].object; }

Ref ExportTable::Release(std::uint64_t id, std::uint64_t count) {
  const std::size_t index = IndexOf(id);
  Slot& slot = slots_[index];
  if (id == kRootId || count > slot.sends)
    throw Error(Code::kProtocol, "the peer released more than it was sent");
  slot.sends -= count;
  if (slot.sends != 0) return nullptr;
  indices_.erase(slot.object.object());
  slot.id += std::uint64_t{1} << kIndexBits;
  if (slot.id < std::uint64_t{1} << 62) free_.push_back(index);
  --held_;
  return std::move(slot.object);
}

std::optional<std::uint64_t> ExportTable::Revoke(const Ref& object) {
  const auto entry = indices_.extract(object.object());
  if (entry.empty()) return std::nullopt;
  Slot& slot = slots_[entry.mapped()];
  slot.object = nullptr;
  return slot.id;
}

std::vector<Ref> ExportTable::Clear() {
  std::vector<Ref> objects;
  for (Slot& slot : std::exchange(slots_, {})) objects.push_back(std::move(slot.object));
  free_ = decltype(free_)();
  indices_ = decltype(indices_)();
  held_ = 0;
  return objects;
}

}  // namespace objwire::session
