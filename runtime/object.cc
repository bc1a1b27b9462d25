#include "objwire/runtime/object.h"

#include <cstdio>
#include <cstdlib>
#include <ostream>

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/internal/side.h"

namespace objwire {
namespace internal {
namespace {

using Owner = std::shared_ptr<const void>;

// The objects that stand for C++ objects held by shared_ptr, by Object::instance. A member at the
// start of a C++ object has the same address, so several may share a key.
struct Wrappers {
  std::mutex mutex;
  std::unordered_multimap<const void*, Object*> by_instance;
};

Wrappers& AllWrappers() {
  static auto* const wrappers = new Wrappers;
  return *wrappers;
}

std::size_t OwnerOffset(const Storage& storage) {
  return AlignUp(storage.ivars_end, alignof(Owner));
}

// Destroys the ivars from `end - 1` down to `begin`.
[[gnu::always_inline]] inline void DestroyIvars(Object* object, const Storage& storage,
                                                std::size_t begin, std::size_t end) {
  while (end-- > begin) {
    const Ivar& ivar = storage.ivars[end];
    if (ivar.type->layout.destroy != nullptr) ivar.type->layout.destroy(At(object, ivar.offset));
  }
}

// Builds the ivars from `begin` up to `end - 1`, or none of them if one throws.
[[gnu::always_inline]] inline void BuildIvars(Object* object, const Storage& storage,
                                              std::size_t begin, std::size_t end) {
  std::size_t next = begin;
  try {
    for (; next < end; ++next)
      storage.ivars[next].type->layout.construct(At(object, storage.ivars[next].offset));
  } catch (...) {
    DestroyIvars(object, storage, begin, next);
    throw;
  }
}

[[gnu::always_inline]] inline void DestroyInstance(Object* object, const Storage& storage) {
  if (storage.layout.destroy != nullptr) storage.layout.destroy(At(object, storage.instance_start));
}

// Builds an object's parts from the root class down, or none if one throws. `attach` gives it its
// C++ object, and `detach` undoes that.
template <class Attach, class Detach>
void BuildWithIvars(Object* object, const Storage& storage, Attach attach, Detach detach) {
  BuildIvars(object, storage, 0, storage.early_ivars);
  bool attached = false;
  try {
    attach(object);
    attached = true;
    BuildIvars(object, storage, storage.early_ivars, storage.ivars.size());
  } catch (...) {
    if (attached) detach(object);
    DestroyIvars(object, storage, 0, storage.early_ivars);
    throw;
  }
}

template <class Attach, class Detach>
Ref Build(ClassData& cls, std::size_t size, Attach attach, Detach detach) {
  const Storage& storage = cls.storage;
  void* memory = storage.alignment <= alignof(std::max_align_t)
                     ? std::malloc(size)
                     : std::aligned_alloc(storage.alignment, AlignUp(size, storage.alignment));
  if (memory == nullptr) throw std::bad_alloc();
  auto* object = new (memory) Object{{&cls}, {kOneCount}, nullptr, {nullptr}};
  try {
    if (storage.ivars.empty()) {
      attach(object);
    } else {
      BuildWithIvars(object, storage, attach, detach);
    }
  } catch (...) {
    std::free(memory);
    throw;
  }
  if (cls.is_disposable) cls.instances.fetch_add(1, std::memory_order_relaxed);
  Ref ref = Ref::Adopt(object);
  for (const auto& hook : storage.event_hooks) hook(object);
  return ref;
}

// Needs the wrappers' mutex.
Ref FindWrapper(const void* instance, ClassData& cls) {
  for (auto [at, end] = AllWrappers().by_instance.equal_range(instance); at != end; ++at) {
    Object* const wrapper = at->second;
    const ClassData* birth = BirthClass(wrapper);
    // One that was made through a pointer to a base becomes the subclass, and so keeps its
    // identity.
    const bool grows = birth != &cls && Inherits(&cls, birth) && IsaOf(wrapper) == birth &&
                       birth->storage.ivars.size() == cls.storage.ivars.size();
    if ((!grows && !Inherits(birth, &cls)) || !TryRetain(wrapper)) continue;
    if (grows) {
      wrapper->isa.store(&cls, std::memory_order_release);
      for (const auto& hook :
           std::span(cls.storage.event_hooks).subspan(birth->storage.event_hooks.size()))
        hook(wrapper);
    }
    return Ref::Adopt(wrapper);
  }
  return nullptr;
}

[[gnu::noinline]] void ForgetWrapper(Object* object) {
  Wrappers& wrappers = AllWrappers();
  const std::lock_guard lock(wrappers.mutex);
  for (auto [at, end] = wrappers.by_instance.equal_range(object->instance); at != end; ++at) {
    if (at->second == object) return void(wrappers.by_instance.erase(at));
  }
}

[[gnu::noinline]] void DestroySide(Object* object, const ClassData& birth) {
  Side* const side = object->side.load(std::memory_order_acquire);
  if (Attachment* attachment = side->attachment.load(std::memory_order_acquire))
    attachment->Release();
  if (ClassData* last = DataOf(VisibleClass(object)); last != &birth && last->is_disposable)
    --last->instances;
  std::unique_ptr<Extras> extras;
  {
    const std::lock_guard lock(side->lock);
    extras = std::move(side->extras);
  }
  side->Release();
  if (extras == nullptr || extras->hidden_class == nullptr) return;
  const std::unique_ptr<ClassData> hidden(extras->hidden_class);
  const std::lock_guard lock(TheRegistry().mutex);
  Reparent(*hidden, nullptr);
}

}  // namespace

Class DefinedClass(const InstanceType& type) {
  if (const Class cls = Class::Of(type)) return cls;
  throw Error(Code::kMisuse,
              Demangle(*type.identity) +
                  " has no class yet; call objwire::Define for it and for its superclass first");
}

Ref Allocate(Class cls, void (*construct)(void*, void*), void* context) {
  ClassData& data = *DataOf(cls);
  const Storage& storage = data.storage;
  if (!data.ready.load(std::memory_order_acquire)) [[unlikely]] {
    if (data.is_metaclass) throw Error(Code::kMisuse, "a metaclass has no instances but its class");
    Initialize(data);
  }
  const auto attach = [&](Object* object) {
    if (storage.type == nullptr) return;
    std::byte* const memory = At(object, storage.instance_start);
    object->instance = memory - storage.type->offset;
    if (construct != nullptr) return construct(memory, context);
    if (storage.layout.construct != nullptr) return storage.layout.construct(memory);
    throw Error(Code::kMisuse,
                data.name + " has no default constructor; make one with New<T>(arguments...)");
  };
  return Build(data, storage.size, attach,
               [&](Object* object) { DestroyInstance(object, storage); });
}

Ref WrapInstance(const InstanceType& type, void* address, Owner owner) {
  ClassData& cls = *DataOf(DefinedClass(type));
  void* const instance = static_cast<std::byte*>(address) - type.offset;
  Initialize(cls);
  Wrappers& wrappers = AllWrappers();
  const std::lock_guard lock(wrappers.mutex);
  if (Ref existing = FindWrapper(instance, cls)) return existing;
  const std::size_t offset = OwnerOffset(cls.storage);
  const auto attach = [&](Object* object) {
    new (At(object, offset)) Owner(std::move(owner));
    object->instance = instance;
    object->count.store(kOneCount | kWrapped | kRevivable, std::memory_order_relaxed);
  };
  // The C++ object's destructor may need the mutex, so its owner is handed back and not dropped.
  const auto detach = [&](Object* object) {
    Owner& held = Cast<Owner>(At(object, offset));
    owner.swap(held);
    held.~Owner();
  };
  Ref wrapper = Build(cls, offset + sizeof(Owner), attach, detach);
  wrappers.by_instance.emplace(instance, wrapper.object());
  return wrapper;
}

Owner OwnerOf(Object* object) {
  if ((object->count.load(std::memory_order_relaxed) & kWrapped) == 0) return nullptr;
  return Cast<Owner>(At(object, OwnerOffset(BirthClass(object)->storage)));
}

bool Holds(const Object* object, const InstanceType& type) {
  return object != nullptr && Inherits(IsaOf(object), type.cls.load(std::memory_order_acquire));
}

void Deallocate(Object* object) noexcept {
  const bool wrapped = (object->count.load(std::memory_order_relaxed) & kWrapped) != 0;
  object->count.store(kDeallocating + kOneCount, std::memory_order_relaxed);
  ClassData* birth = IsaOf(object);
  if (Side* side = object->side.load(std::memory_order_acquire)) [[unlikely]] {
    birth = BirthClass(object);
    const std::lock_guard lock(side->lock);
    side->object = nullptr;
  }
  if (wrapped) ForgetWrapper(object);
  if (const Slot* hook = FindHook<void, "dealloc">(object)) SendThrough<void>(object, hook);

  const Storage& storage = birth->storage;
  if (!storage.ivars.empty())
    DestroyIvars(object, storage, storage.early_ivars, storage.ivars.size());
  if (wrapped) {
    Cast<Owner>(At(object, OwnerOffset(storage))).~Owner();
  } else {
    DestroyInstance(object, storage);
  }
  DestroyIvars(object, storage, 0, storage.early_ivars);
  if (object->side.load(std::memory_order_relaxed) != nullptr) DestroySide(object, *birth);
  if (object->count.load(std::memory_order_acquire) >= kDeallocating + 2 * kOneCount) [[unlikely]] {
    std::fprintf(stderr, "objwire: dealloc of %s kept a reference to the object\n",
                 birth->name.c_str());
    std::abort();
  }
  if (birth->is_disposable) birth->instances.fetch_sub(1, std::memory_order_release);
  std::free(object);
}

}  // namespace internal

Class Ref::GetClass() const { return object_ != nullptr ? VisibleClass(object_) : Class(); }

bool internal::ReleaseIfShared(Object* object) {
  std::uint64_t count = object->count.load(std::memory_order_relaxed);
  while (count >= 2 * kOneCount) {
    if (object->count.compare_exchange_weak(count, count - kOneCount, std::memory_order_acq_rel))
      return true;
  }
  return false;
}

bool Ref::IsKindOf(Class cls) const { return GetClass().IsSubclassOf(cls); }

bool Ref::ConformsTo(Protocol protocol) const {
  return Send<bool, "conformsToProtocol:">(protocol.name());
}

std::string ToString(const Ref& ref) {
  if (!ref) return "nil";
  if (ref.GetClass().InstancesRespondTo("description"))
    return ref.Send<std::string, "description">();
  // A proxy leaves `description` to its remote object, and prints itself through this.
  if (ref.GetClass().InstancesRespondTo("objwire.print"))
    return ref.Send<std::string, "objwire.print">();
  return "<" + std::string(ref.GetClass().name()) + ">";
}

std::ostream& operator<<(std::ostream& out, const Ref& ref) { return out << ToString(ref); }

}  // namespace objwire
