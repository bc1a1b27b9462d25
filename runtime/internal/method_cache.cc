#include "objwire/runtime/internal/method_cache.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <span>

#include "objwire/runtime/error.h"
#include "objwire/runtime/type.h"

namespace objwire::internal {
namespace {

static_assert(sizeof(Key) % 16 == 8, "consecutive keys must fall in distinct slots");

// Not null, which is the key of a site that has yet to send.
constinit const Key kVacant{};
constinit Slot empty_table{{&kVacant}};

std::size_t Home(const Key* key) { return reinterpret_cast<std::uintptr_t>(key) / 8; }

const Key* FindKey(Selector selector, const Signature& signature, const Shape* shape) {
  const Key* key = selector.record()->keys.load(std::memory_order_acquire);
  for (; key != nullptr; key = key->same_selector) {
    // Each library has its own copy of a shape.
    if (key->signature == &signature && key->shape == shape) break;
    if (shape != nullptr && key->shape != nullptr && *shape->canonical == *key->shape->canonical)
      break;
  }
  return key;
}

}  // namespace

const Key* InternKey(Selector selector, const Signature& signature, const Shape* shape) {
  if (!selector) throw Error(Code::kMisuse, "a selector cannot be empty");
  if (const Key* key = FindKey(selector, signature, shape)) return key;
  if (signature.result != nullptr && !NameTakes(selector.name(), signature.arguments.size())) {
    throw Error(Code::kBadArguments, Printable(selector.name()) +
                                         " takes one argument for each colon, but got " +
                                         std::to_string(signature.arguments.size()));
  }
  struct Arena {
    std::mutex mutex;
    std::deque<std::array<Key, 256>> blocks;
    std::size_t count = 0;
  };
  static auto& arena = *new Arena;
  const std::lock_guard lock(arena.mutex);
  if (const Key* key = FindKey(selector, signature, shape)) return key;
  const std::size_t index = arena.count++ % 256;
  if (index == 0) arena.blocks.emplace_back();
  Key& key = arena.blocks.back()[index];
  key.selector = selector;
  key.signature = &signature;
  key.shape = shape;
  key.same_selector = selector.record()->keys.load(std::memory_order_relaxed);
  selector.record()->keys.store(&key, std::memory_order_release);
  return &key;
}

const Key* InternKey(Selector selector, const Shape& shape) {
  return InternKey(selector, shape.signature(), &shape);
}

const Key* InternKey(Site& site) {
  const Key* key = InternKey(site.selector, *site.shape);
  site.key.store(key, std::memory_order_release);
  return key;
}

MethodCache::MethodCache(ClassHead& cls) : cls_(cls) {
  cls.table.store(&empty_table, std::memory_order_relaxed);
  cls.mask.store(0, std::memory_order_relaxed);
}

Slot* MethodCache::Find(const ClassHead& cls, const Key* key) {
  const std::size_t mask = cls.mask.load(std::memory_order_acquire) / 8;
  Slot* const slots = cls.table.load(std::memory_order_acquire);
  for (std::size_t step = 0; step <= mask; ++step) {
    Slot& slot = slots[(Home(key) + step) & mask];
    const Key* found = slot.key.load(std::memory_order_acquire);
    if (found == key) return &slot;
    if (found == &kVacant) break;
  }
  return nullptr;
}

Slot& MethodCache::Insert(const Key* key, std::size_t expected) {
  if (Slot* slot = Find(cls_, key)) return *slot;
  if (4 * ++used_ > 3 * capacity_) {
    Grow(capacity_ != 0 ? 2 * capacity_
                        : std::clamp<std::size_t>(std::bit_ceil(2 * expected), 4, 32));
  }
  return Claim(tables_.back().get(), capacity_, key);
}

Slot& MethodCache::Claim(Slot* table, std::size_t capacity, const Key* key) const {
  std::size_t index = Home(key);
  while (table[index % capacity].key.load(std::memory_order_relaxed) != &kVacant) ++index;
  Slot& slot = table[index % capacity];
  slot.imp.store(reinterpret_cast<std::uintptr_t>(&cls_) | kUnresolvedTag,
                 std::memory_order_relaxed);
  slot.entry.store(key->shape != nullptr ? key->shape->indirect() : nullptr,
                   std::memory_order_relaxed);
  slot.key.store(key, std::memory_order_release);
  return slot;
}

void MethodCache::Fill(Slot& slot, Entry entry, std::uintptr_t imp) const {
  const Shape* shape = slot.key.load(std::memory_order_relaxed)->shape;
  if (entry == nullptr && shape != nullptr) entry = shape->indirect();
  slot.imp.store(imp <= kTagMask ? reinterpret_cast<std::uintptr_t>(&cls_) | imp : imp,
                 std::memory_order_release);
  slot.entry.store(entry, std::memory_order_release);
}

void MethodCache::Grow(std::size_t capacity) {
  auto table = std::make_unique<Slot[]>(capacity);
  for (Slot& slot : std::span(table.get(), capacity))
    slot.key.store(&kVacant, std::memory_order_relaxed);
  for (Slot& old : std::span(cls_.table.load(std::memory_order_relaxed), capacity_)) {
    const Key* key = old.key.load(std::memory_order_relaxed);
    if (key == &kVacant) continue;
    Fill(Claim(table.get(), capacity, key), old.entry.load(std::memory_order_relaxed),
         old.imp.load(std::memory_order_relaxed));
    Fill(old, nullptr, kUnresolvedTag);
  }
  cls_.table.store(table.get(), std::memory_order_release);
  cls_.mask.store((capacity - 1) * 8, std::memory_order_release);
  tables_.push_back(std::move(table));
  capacity_ = capacity;
}

void MethodCache::Forget(Selector selector) {
  if (!selector) {
    for (Slot& slot : std::span(cls_.table.load(std::memory_order_relaxed), capacity_)) {
      if (slot.key.load(std::memory_order_relaxed) != &kVacant) Fill(slot, nullptr, kUnresolvedTag);
    }
    return;
  }
  const Key* key = selector.record()->keys.load(std::memory_order_acquire);
  for (; key != nullptr; key = key->same_selector) {
    if (Slot* slot = Find(cls_, key)) Fill(*slot, nullptr, kUnresolvedTag);
  }
}

}  // namespace objwire::internal
