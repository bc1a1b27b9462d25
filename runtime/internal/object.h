// The memory that the inlined send reads: an object's header, and its class's method cache.
//
// The cache is read with no lock, under these rules:
//  - A slot belongs to one Key for good, so every entry ever stored in it has that key's C++
//    signature. A change of method rewrites `imp` and `entry` in place.
//  - A reader may see the `entry` of one method and the `imp` of the next. An entry that needs
//    its `imp` checks that the two agree, and otherwise takes the indirect path.
//  - A table only grows, by doubling. `table` is stored before `mask` and loaded after it, so an
//    index is always in range.
//  - A replaced table is marked unresolved and kept until its class goes. Together the replaced
//    tables are smaller than the current one, however often methods change.
#pragma once

#include <atomic>
#include <cstdint>
#include <typeinfo>

#include "objwire/runtime/selector.h"

namespace objwire {
struct Signature;
}

namespace objwire::internal {

struct ClassHead;
struct ImpData;
struct Key;
struct Side;

struct Object {
  std::atomic<ClassHead*> isa;
  std::atomic<std::uint64_t> count;
  void* instance;           // The C++ object, as the topmost C++ type of the class chain.
  std::atomic<Side*> side;  // Weak references and associations; made on first use.
};

// Really `R (*)(Object* self, const Slot* slot, Arguments...)`.
using Entry = void (*)();

struct Slot {
  std::atomic<const Key*> key{};
  std::atomic<Entry> entry{};
  std::atomic<std::uintptr_t>
      imp{};  // An ImpData*, or the slot's class with one of the tags below.
};

inline constexpr std::uintptr_t kUnresolvedTag = 1;
inline constexpr std::uintptr_t kForwardTag = 2;
inline constexpr std::uintptr_t kInterposedTag = 3;
inline constexpr std::uintptr_t kTagMask = 3;

struct ClassHead : Object {
  std::atomic<Slot*> table;          // Not `slots`, which Qt defines as a macro.
  std::atomic<std::uintptr_t> mask;  // (slot count - 1) * 8
  std::atomic<ClassHead*> superclass;
};

// One canonical C++ signature, with the code that only a call site can generate for it.
struct Shape {
  const std::type_info* canonical;
  const Signature& (*signature)();
  Entry (*indirect)();  // The entry that gathers its arguments' addresses and calls SendIndirect.
  void (*spread)(Object* self, const Slot* slot, void* const* arguments, void* result);
};

// A selector with a caller's signature. Keys are interned and never freed. They lie side by side,
// an odd number of words apart, so a key's address is its own hash.
struct Key {
  Selector selector;
  const Signature* signature;
  const Shape* shape;  // Null for a send whose types are known only at run time.
  const Key* same_selector;
  mutable std::atomic<const void*> attachment;  // For whoever forwards sends to other processes.
};

// One place in the source that sends; `key` is filled by its first send.
struct Site {
  std::atomic<const Key*> key;
  const char* selector;
  const Shape* shape;
};

const Key* InternKey(Selector selector, const Signature& signature, const Shape* shape);
const Key* InternKey(Selector selector, const Shape& shape);
const Key* InternKey(Site& site);

// The slot for a key that is not in its first position; adds an unresolved one if need be.
const Slot* Probe(ClassHead* cls, const Key* key);
const Slot* Probe(ClassHead* cls, Site& site);

[[gnu::always_inline]] inline const Slot* FirstSlot(const ClassHead* cls, const Key* key) {
  const std::uintptr_t words =
      reinterpret_cast<std::uintptr_t>(key) & cls->mask.load(std::memory_order_acquire);
  const auto* table = reinterpret_cast<const char*>(cls->table.load(std::memory_order_acquire));
  return reinterpret_cast<const Slot*>(table + words * (sizeof(Slot) / 8));
}

[[gnu::always_inline]] inline const Slot* FindSlot(ClassHead* cls, const Key* key) {
  const Slot* slot = FirstSlot(cls, key);
  if (slot->key.load(std::memory_order_acquire) != key) [[unlikely]]
    return Probe(cls, key);
  return slot;
}

[[gnu::always_inline]] inline const Slot* FindSlot(ClassHead* cls, Site& site) {
  const Key* key = site.key.load(std::memory_order_relaxed);
  const Slot* slot = FirstSlot(cls, key);
  if (slot->key.load(std::memory_order_acquire) != key) [[unlikely]]
    return Probe(cls, site);
  return slot;
}

// Everything but a hit: lookup, conversion of arguments, interposers and forwarding.
void SendIndirect(Object* self, const Slot* slot, void* const* arguments, void* result);

void Deallocate(Object* object) noexcept;

// The low bits of Object::count are flags.
inline constexpr std::uint64_t kRevivable = 1;  // Something uncounted may call TryRetain.
inline constexpr std::uint64_t kWrapped = 2;    // The C++ object belongs to a shared_ptr.
inline constexpr std::uint64_t kOneCount = 4;

inline void Retain(Object* object) {
  object->count.fetch_add(kOneCount, std::memory_order_relaxed);
}

inline void Release(Object* object) {
  // A sole owner needs no atomic write.
  if (object->count.load(std::memory_order_acquire) == kOneCount ||
      object->count.fetch_sub(kOneCount, std::memory_order_acq_rel) < 2 * kOneCount) {
    Deallocate(object);
  }
}

// For a table of uncounted pointers that each object leaves as it is destroyed: mark the object
// when it enters, and take a count, under the table's lock, unless its last one has gone.
inline void MarkRevivable(Object* object) {
  object->count.fetch_or(kRevivable, std::memory_order_relaxed);
}
bool TryRetain(Object* object);
// Returns false, and changes nothing, if that would be the last release.
bool ReleaseIfShared(Object* object);

}  // namespace objwire::internal
