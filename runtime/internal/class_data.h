// The whole of a class, and the one lock under which classes change. No user code runs, and no
// Imp or interposer is destroyed, while that lock is held.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "objwire/runtime/class.h"
#include "objwire/runtime/internal/method_cache.h"

namespace objwire::internal {

using Interposer = std::function<void(Invocation&)>;

// One selector of one class. It may hold interposers or flags alone.
struct MethodRecord {
  Imp imp;
  std::optional<MethodFlags> flags;
  std::vector<std::string> argument_names;
  std::string doc;
  std::vector<std::shared_ptr<const Interposer>> interposers;  // Oldest first.
  std::vector<Method> shadowed;  // What categories have overridden, oldest first. Only listed.
  std::uint64_t order = 0;
};

// How an instance is laid out: the header, the ivars of every class from the root down, then the
// C++ object. Fixed at registration.
struct Storage {
  std::vector<Ivar> ivars;
  // How many are built before the C++ object: those down to the first class that has a C++ type.
  std::size_t early_ivars = 0;
  std::size_t ivars_end = sizeof(Object);
  const InstanceType* type = nullptr;
  Layout layout;
  std::size_t instance_start = sizeof(Object);
  std::size_t size = sizeof(Object);
  std::size_t alignment = alignof(Object);
  std::vector<std::function<void(Object*)>> event_hooks;
  const ClassData* owner = nullptr;  // The lowest class that added to it.
};

enum class Initialization : std::uint8_t { kNotStarted, kRunning, kDone };

struct ClassData : ClassHead {
  // Fixed at registration.
  std::string name;
  bool is_metaclass = false;
  bool is_hidden = false;  // The private subclass of one object; see interpose.cc.
  bool is_callback = false;
  bool is_disposable = false;
  ClassData* partner = nullptr;  // The metaclass of a class, and the class of a metaclass.
  Storage storage;
  std::size_t inherited_ivars = 0;
  Concurrency concurrency = Concurrency::kSerial;

  std::atomic<std::size_t> instances{0};  // Counted only if it is disposable.
  std::atomic<bool> can_peek{false};      // Some property of its own has a `peek`.
  std::atomic<bool> registered{false};
  std::atomic<bool> ready{false};  // It and all its superclasses are initialized.

  // Guarded by the registry's mutex.
  std::string doc;
  std::unordered_map<Selector, MethodRecord> methods;
  std::unordered_set<Selector> unresolvable;
  std::unordered_set<ClassData*> subclasses;
  std::vector<Property> properties;
  std::vector<Event> events;
  std::vector<Protocol> protocols;
  MethodCache cache{*this};
  Initialization initialization = Initialization::kNotStarted;
  std::thread::id initializer;

  ClassData* super() const {
    return static_cast<ClassData*>(superclass.load(std::memory_order_acquire));
  }
};

struct Registry {
  std::mutex mutex;
  std::condition_variable initialized;
  std::map<std::string, ClassData*, std::less<>> by_name;  // Those awaiting a superclass too.
  std::vector<ClassData*> unnamed;  // Callbacks' and disposed classes, for leak checkers.
  std::uint64_t next_order = 0;
  Imp default_resolver;  // The root class's, which always says no and so need not be asked.
};

Registry& TheRegistry();

inline ClassData* DataOf(Class cls) { return static_cast<ClassData*>(cls.object()); }
inline ClassData* IsaOf(const Object* object) {
  return static_cast<ClassData*>(object->isa.load(std::memory_order_acquire));
}
inline Class VisibleClass(const Object* object) {
  ClassData* isa = IsaOf(object);
  return Class(isa->is_hidden ? isa->super() : isa);
}

bool Inherits(const ClassData* cls, const ClassData* ancestor);

// The rest need the registry's mutex.

MethodRecord& RecordFor(ClassData& cls, Selector selector);

// Keeps the class's own method, if it has one, for Class::Methods. A category is about to hide it.
void Shadow(ClassData& cls, Selector selector);

// Makes `cls` and its subclasses look `selector` up again; a null selector means all of them.
void Invalidate(ClassData& cls, Selector selector);

// Throws kMisuse unless `imp` can be the method of `cls` for `selector`, given what is there now.
void CheckFits(const ClassData& cls, Selector selector, const Imp& imp);

// Returns the Imp that it displaces, for the caller to drop once the mutex is released.
[[nodiscard]] Imp Install(ClassData& cls, Selector selector, Imp imp);

void Reparent(ClassData& cls, ClassData* superclass);

}  // namespace objwire::internal
