// Weak references, associated objects, and changes to one object's class.
#include "objwire/runtime/internal/side.h"

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/object.h"

namespace objwire {
namespace internal {
namespace {

// Needs the registry's mutex.
void ChangeIsa(Object* object, ClassData* cls) {
  Side& side = SideOf(object);
  const std::lock_guard lock(side.lock);
  ClassData*& birth = side.EnsureExtras().birth_class;
  if (birth == nullptr) birth = IsaOf(object);
  object->isa.store(cls, std::memory_order_release);
}

}  // namespace

Side& SideOf(Object* object) {
  Side* side = object->side.load(std::memory_order_acquire);
  if (side != nullptr) return *side;
  auto made = std::make_unique<Side>();
  if (object->count.load(std::memory_order_relaxed) < kDeallocating) made->object = object;
  return object->side.compare_exchange_strong(side, made.get(), std::memory_order_acq_rel)
             ? *made.release()
             : *side;
}

bool TryRetain(Object* object) {
  std::uint64_t count = object->count.load(std::memory_order_relaxed);
  while (count >= kOneCount && count < kDeallocating) {
    if (object->count.compare_exchange_weak(count, count + kOneCount, std::memory_order_acquire))
      return true;
  }
  return false;
}

ClassData* BirthClass(Object* object) {
  if (Side* side = object->side.load(std::memory_order_acquire)) {
    const std::lock_guard lock(side->lock);
    if (side->extras != nullptr && side->extras->birth_class != nullptr)
      return side->extras->birth_class;
  }
  return IsaOf(object);
}

ClassData& HiddenClassOf(Object* object) {
  const std::lock_guard lock(TheRegistry().mutex);
  ClassData* const isa = IsaOf(object);
  if (isa->is_hidden) return *isa;
  auto* hidden = new ClassData;
  hidden->name = isa->name;
  hidden->is_hidden = true;
  Reparent(*hidden, isa);
  ChangeIsa(object, hidden);
  const std::lock_guard side_lock(SideOf(object).lock);
  SideOf(object).extras->hidden_class = hidden;
  return *hidden;
}

}  // namespace internal

using internal::DataOf;
using internal::Side;

Weak::Weak(const Ref& ref) {
  if (!ref) return;
  MarkRevivable(ref.object());
  side_ = &SideOf(ref.object());
  side_->count.fetch_add(1, std::memory_order_relaxed);
}

Weak::Weak(const Weak& other) : side_(other.side_) {
  if (side_ != nullptr) side_->count.fetch_add(1, std::memory_order_relaxed);
}

Weak::~Weak() {
  if (side_ != nullptr) side_->Release();
}

Ref Weak::Lock() const {
  if (side_ == nullptr) return nullptr;
  const std::lock_guard lock(side_->lock);
  return side_->object != nullptr && TryRetain(side_->object) ? Ref::Adopt(side_->object) : nullptr;
}

bool Weak::expired() const {
  if (side_ == nullptr) return true;
  const std::lock_guard lock(side_->lock);
  return side_->object == nullptr;
}

void SetAssociated(const Ref& owner, const void* key, Ref value, Ownership ownership) {
  if (!owner) return;
  const bool removing = !value;
  internal::Association association;  // Ends up with the old value, released after the lock.
  if (ownership == Ownership::kWeak) {
    association.weak = value;
  } else {
    association.strong =
        ownership == Ownership::kCopy ? value.Send<Ref, "copy">() : std::move(value);
  }
  Side& side = SideOf(owner.object());
  const std::lock_guard lock(side.lock);
  auto& associations = side.EnsureExtras().associations;
  std::swap(associations[key], association);
  if (removing) associations.erase(key);
}

Ref GetAssociated(const Ref& owner, const void* key) {
  Side* side = owner ? owner.object()->side.load(std::memory_order_acquire) : nullptr;
  if (side == nullptr) return nullptr;
  internal::Association association;
  {
    const std::lock_guard lock(side->lock);
    const auto& associations = side->EnsureExtras().associations;
    if (const auto found = associations.find(key); found != associations.end())
      association = found->second;
  }
  return association.strong ? association.strong : association.weak.Lock();
}

Class Ref::SetClass(Class cls) const {
  if (object_ == nullptr) return {};
  internal::ClassData* const next = internal::DataOf(cls);
  internal::ClassData* const birth = BirthClass(object_);
  const bool fits = cls && next->registered && !cls.is_metaclass() && !birth->is_metaclass &&
                    (next->storage.owner == nullptr || Inherits(birth, next->storage.owner));
  if (!fits) {
    throw Error(
        Code::kMisuse,
        "an object made as " + birth->name + " cannot become " +
            std::string(cls ? cls.name() : "nil") +
            ": that needs a registered class with no C++ type or ivars that the object lacks");
  }
  Initialize(*next);
  const std::lock_guard lock(internal::TheRegistry().mutex);
  const Class old = GetClass();
  // The birth class stays counted, as it describes the object's memory.
  if (next->is_disposable && next != birth) ++next->instances;
  if (DataOf(old)->is_disposable && DataOf(old) != birth) --DataOf(old)->instances;
  if (internal::ClassData* isa = IsaOf(object_); isa->is_hidden) {
    Reparent(*isa, next);
  } else {
    internal::ChangeIsa(object_, next);
  }
  return old;
}

}  // namespace objwire
