// The writer's side of a class's method cache. internal/object.h states the rules that let
// senders read it with no lock.
#pragma once

#include <memory>
#include <vector>

#include "objwire/runtime/internal/object.h"

namespace objwire::internal {

// Not thread-safe: the registry's mutex guards it.
class MethodCache {
 public:
  explicit MethodCache(ClassHead& cls);

  // Lock-free. Null if `key` has no slot.
  static Slot* Find(const ClassHead& cls, const Key* key);

  // The slot of `key`, unresolved if it is new. `expected` sizes the first table.
  Slot& Insert(const Key* key, std::size_t expected);

  // `imp` is an ImpData or a tag; `entry` is null for the indirect path.
  void Fill(Slot& slot, Entry entry, std::uintptr_t imp) const;

  // A null selector forgets everything.
  void Forget(Selector selector);

 private:
  void Grow(std::size_t capacity);
  Slot& Claim(Slot* table, std::size_t capacity, const Key* key) const;

  ClassHead& cls_;
  std::size_t capacity_ = 0;
  std::size_t used_ = 0;

  std::vector<std::unique_ptr<Slot[]>> tables_;  // The last is current.
};

}  // namespace objwire::internal
