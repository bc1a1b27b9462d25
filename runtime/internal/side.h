// What only some objects need, kept beside them so that the others stay small.
#pragma once

#include <memory>
#include <unordered_map>

#include "objwire/runtime/internal/object.h"
#include "objwire/runtime/internal/spin_lock.h"
#include "objwire/runtime/ref.h"

namespace objwire::internal {

struct ClassData;
struct Observers;

// State that a layer above the runtime keeps with an object, and is told to let go of.
class Attachment {
 public:
  virtual void Release() = 0;

 protected:
  ~Attachment() = default;
};

struct Association {
  Ref strong;
  Weak weak;
};

struct Extras {
  std::unordered_map<const void*, Association> associations;
  std::shared_ptr<Observers> observers;
  ClassData* birth_class = nullptr;   // Set once the isa has changed.
  ClassData* hidden_class = nullptr;  // Owned.
};

// Counted by its object and by each Weak, so it outlives the object while Weaks remain.
struct Side {
  std::atomic<std::uint32_t> count{1};
  SpinLock lock;
  Object* object = nullptr;        // Guarded by `lock`; null from the last release on.
  std::unique_ptr<Extras> extras;  // Guarded by `lock`.
  std::atomic<Attachment*> attachment{nullptr};

  Extras& EnsureExtras() {
    if (extras == nullptr) extras = std::make_unique<Extras>();
    return *extras;
  }
  void Release() {
    if (count.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }
};

Side& SideOf(Object* object);

// The count of an object in `dealloc`: so high that retains and releases there do no harm.
inline constexpr std::uint64_t kDeallocating = std::uint64_t{1} << 62;

// The class that the object was allocated as, which describes its memory.
ClassData* BirthClass(Object* object);

// Gives the object a subclass of its own, which lasts as long as it does.
ClassData& HiddenClassOf(Object* object);

}  // namespace objwire::internal
