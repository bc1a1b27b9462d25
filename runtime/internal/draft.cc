// Registration: turns drafts into classes, attaches categories, and runs +load in order.
#include "objwire/runtime/internal/draft.h"

#include <algorithm>
#include <list>
#include <typeindex>

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/internal/memory.h"

namespace objwire::internal {
namespace {

using Form = Draft::Form;

constinit thread_local FailureCollector* collector = nullptr;

struct Waiting {
  Draft draft;
  ClassData* cls;  // Null for a category.
};

// All guarded by the registry's mutex.
struct Definitions {
  std::list<Waiting> waiting;
  std::map<std::type_index, InstanceType> instance_types;
};

Definitions& AllDefinitions() {
  static auto* const definitions = new Definitions;
  return *definitions;
}

// What a registration leaves to be done once the mutex is released.
struct Aftermath {
  std::vector<std::pair<Class, Imp>> loads;
  std::vector<Imp> displaced;
  std::list<Waiting> finished;
  std::exception_ptr failure;  // The first; it keeps no sound definition from taking effect.
};

// `Export` leaves these methods of the root class local, as most would let another process reach
// every method. A class may still export a method of its own that has one of these names.
bool IsReflection(Selector selector) {
  constexpr std::string_view kReflection[] = {
      "self", "methodForSelector:", "performSelector:", "performSelector:withObject:",
      "performSelector:withObject:withObject:"};
  return std::ranges::contains(kReflection, selector.name());
}

ClassData* FindBase(const ClassName& base) {
  ClassData* cls = base.type != nullptr ? base.type->cls.load() : DataOf(base.cls);
  if (const auto found = TheRegistry().by_name.find(base.name);
      found != TheRegistry().by_name.end())
    cls = found->second;
  return cls != nullptr && cls->registered ? cls : nullptr;
}

ClassData* NewPair(const Draft& draft) {
  auto* cls = new ClassData;
  auto* meta = new ClassData;
  meta->is_metaclass = true;
  for (ClassData* half : {cls, meta}) {
    half->name = draft.name;
    half->count = std::uint64_t{1} << 60;  // Never reaches zero.
    half->isa = meta;
    half->partner = half == cls ? meta : cls;
  }
  cls->is_callback = draft.form == Form::kCallback;
  cls->is_disposable = draft.form == Form::kClass && draft.type == nullptr;
  return cls;
}

Storage LayOut(const Draft& draft, ClassData& cls, const ClassData* parent) {
  Storage storage = parent != nullptr ? parent->storage : Storage{};
  if (draft.type != nullptr && draft.base.type == nullptr && storage.type != nullptr) {
    throw Error(
        Code::kMisuse,
        draft.name + " must be defined as Define<T, Base>, as its superclass holds a C++ object");
  }
  for (Ivar ivar : draft.ivars) {
    ivar.offset = AlignUp(storage.ivars_end, ivar.type->layout.alignment);
    storage.ivars_end = ivar.offset + ivar.type->layout.size;
    storage.alignment = std::max(storage.alignment, ivar.type->layout.alignment);
    storage.ivars.push_back(std::move(ivar));
  }
  if (storage.type == nullptr) storage.early_ivars = storage.ivars.size();
  if (draft.type != nullptr) {
    storage.type = draft.type;
    storage.layout = draft.layout;
  }
  if (draft.type != nullptr || !draft.ivars.empty()) storage.owner = &cls;
  storage.instance_start = AlignUp(storage.ivars_end, storage.layout.alignment);
  storage.size = storage.instance_start + storage.layout.size;
  storage.alignment = std::max(storage.alignment, storage.layout.alignment);
  storage.event_hooks.insert(storage.event_hooks.end(), draft.event_hooks.begin(),
                             draft.event_hooks.end());
  return storage;
}

void AddMembers(const Draft& draft, ClassData& cls, Aftermath& aftermath) {
  const auto half = [&cls](const MethodDraft& method) -> ClassData& {
    return method.level == Level::kClass ? *cls.partner : cls;
  };
  // Everything is checked first, so that a bad category changes nothing.
  const std::size_t first = aftermath.displaced.size();
  for (const MethodDraft& method : draft.methods) {
    const Imp& imp = aftermath.displaced.emplace_back(
        method.imp ? Imp(MakeImp(*method.imp, &half(method))) : Imp());
    if (imp) CheckFits(half(method), method.selector, imp);
  }
  for (std::size_t i = 0; i < draft.methods.size(); ++i) {
    const MethodDraft& method = draft.methods[i];
    Imp& imp = aftermath.displaced[first + i];
    if (imp && method.level == Level::kClass && method.selector.name() == "load")
      aftermath.loads.emplace_back(Class(&cls), imp);
    MethodFlags flags = draft.form == Form::kCategory || !imp
                            ? Search(half(method), method.selector).flags
                            : kExported;
    flags = flags | method.flags;
    if (method.local || IsHook(method.selector, method.level) ||
        (!imp && IsReflection(method.selector)))
      flags = static_cast<MethodFlags>(flags & ~kExported);
    if (imp) {
      Shadow(half(method), method.selector);
      imp = Install(half(method), method.selector, imp);
    }
    MethodRecord& record = RecordFor(half(method), method.selector);
    record.flags = flags;
    if (!method.argument_names.empty()) record.argument_names = method.argument_names;
    if (!method.doc.empty()) record.doc = method.doc;
  }
  method_epoch.fetch_add(1, std::memory_order_release);
  cls.properties.insert(cls.properties.end(), draft.properties.begin(), draft.properties.end());
  for (const Property& property : draft.properties) {
    if (property.peek) cls.can_peek = true;
  }
  cls.events.insert(cls.events.end(), draft.events.begin(), draft.events.end());
  for (const Protocol protocol : draft.protocols) {
    if (std::ranges::find(cls.protocols, protocol) == cls.protocols.end())
      cls.protocols.push_back(protocol);
  }
}

void Register(const Draft& draft, ClassData& cls, ClassData* parent, Aftermath& aftermath) {
  cls.storage = LayOut(draft, cls, parent);
  cls.inherited_ivars = cls.storage.ivars.size() - draft.ivars.size();
  cls.concurrency = cls.partner->concurrency =
      draft.concurrency.value_or(parent != nullptr ? parent->concurrency : Concurrency::kSerial);
  cls.doc = draft.doc;
  Reparent(cls, parent);
  Reparent(*cls.partner, parent != nullptr ? parent->partner : &cls);
  if (parent != nullptr) cls.partner->isa = IsaOf(parent->partner);
  AddMembers(draft, cls, aftermath);
  cls.registered.store(true, std::memory_order_release);
  if (InstanceType* type = draft.type) {
    type->offset =
        (draft.base.type != nullptr ? draft.base.type->offset : 0) + draft.offset_from_base;
    for (std::ptrdiff_t* mirror : type->mirrors) *mirror = type->offset;
    type->cls.store(&cls, std::memory_order_release);
  }
}

// Takes in every waiting draft whose base is now registered: categories before subclasses.
void RegisterWaiting(Aftermath& aftermath) {
  std::list<Waiting>& waiting = AllDefinitions().waiting;
  const auto ready = [](const Waiting& item) {
    return item.draft.form == Form::kRoot || FindBase(item.draft.base) != nullptr;
  };
  for (;;) {
    auto next = std::ranges::find_if(
        waiting, [&](const Waiting& item) { return item.cls == nullptr && ready(item); });
    if (next == waiting.end()) next = std::ranges::find_if(waiting, ready);
    if (next == waiting.end()) return;
    aftermath.finished.splice(aftermath.finished.end(), waiting, next);
    const auto& [draft, cls] = *next;
    try {
      cls == nullptr ? AddMembers(draft, *FindBase(draft.base), aftermath)
                     : Register(draft, *cls, FindBase(draft.base), aftermath);
    } catch (...) {
      if (!aftermath.failure) aftermath.failure = std::current_exception();
      if (cls == nullptr) continue;
      if (TheRegistry().by_name.erase(draft.name) != 0) TheRegistry().unnamed.push_back(cls);
      for (ClassData* half : {cls, cls->partner}) Reparent(*half, nullptr);
    }
  }
}

Class Enter(Draft draft, Aftermath& aftermath) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  std::list<Waiting>& waiting = AllDefinitions().waiting;
  if (const ClassData* base = DataOf(draft.base.cls);
      base != nullptr && !base->registered &&
      std::ranges::find(waiting, base, &Waiting::cls) == waiting.end()) {
    throw Error(Code::kMisuse, base->name +
                                   " is a metaclass, or has been disposed of, so it can be neither "
                                   "inherited nor extended");
  }
  ClassData* cls = nullptr;
  if (draft.form != Form::kCategory) {
    if (draft.form == Form::kCallback && draft.type->cls != nullptr) return Class(draft.type->cls);
    if (draft.form != Form::kCallback && registry.by_name.contains(draft.name)) {
      throw Error(Code::kNameTaken, "there is already a class named " + draft.name);
    }
    const auto same_type = [&](const Waiting& item) { return item.draft.type == draft.type; };
    if (draft.type != nullptr &&
        (draft.type->cls != nullptr || std::ranges::any_of(waiting, same_type))) {
      throw Error(Code::kMisuse,
                  Demangle(*draft.type->identity) +
                      " has a class already; add to it with Extend, or inherit from it");
    }
    cls = NewPair(draft);
    if (cls->is_callback) {
      registry.unnamed.push_back(cls);
    } else {
      registry.by_name.emplace(draft.name, cls);
    }
  }
  const Class result(cls != nullptr ? cls : FindBase(draft.base));
  waiting.push_back({std::move(draft), cls});
  RegisterWaiting(aftermath);
  return result;
}

}  // namespace

bool IsHook(Selector selector, Level level) {
  constexpr std::string_view kOfAll[] = {"init", "dealloc", "forwardingTargetForSelector:",
                                         "forwardInvocation:", "doesNotRecognizeSelector:"};
  constexpr std::string_view kOfClasses[] = {"alloc", "load", "initialize",
                                             "resolveInstanceMethod:", "resolveClassMethod:"};
  return std::ranges::contains(kOfAll, selector.name()) ||
         (level == Level::kClass && std::ranges::contains(kOfClasses, selector.name()));
}

InstanceType& InternInstanceType(const std::type_info& identity, std::ptrdiff_t* mirror) {
  const std::lock_guard lock(TheRegistry().mutex);
  InstanceType& type = AllDefinitions().instance_types[identity];
  if (type.identity == nullptr) type.identity = &identity;
  type.mirrors.push_back(mirror);
  if (*mirror != type.offset) *mirror = type.offset;
  return type;
}

const InstanceType* FindInstanceType(const std::type_info& identity) {
  const std::lock_guard lock(TheRegistry().mutex);
  const auto found = AllDefinitions().instance_types.find(identity);
  return found != AllDefinitions().instance_types.end() ? &found->second : nullptr;
}

Class Submit(Draft draft) {
  try {
    if (draft.form != Form::kRoot) {
      const Class root = Class::Root();
      if (!draft.base.cls && draft.base.name.empty() && draft.base.type == nullptr)
        draft.base.cls = root;
    }
    Aftermath aftermath;
    const Class cls = Enter(std::move(draft), aftermath);
    // Called directly, so that +load is neither inherited nor a cause of +initialize.
    for (const auto& [loaded, imp] : aftermath.loads) {
      try {
        imp.Call<void>(loaded, "load");
      } catch (...) {
        if (!aftermath.failure) aftermath.failure = std::current_exception();
      }
    }
    if (aftermath.failure) std::rethrow_exception(aftermath.failure);
    return cls;
  } catch (...) {
    if (collector == nullptr) throw;
    ThrowOrCollect(Error::Current());
    return {};
  }
}

void ThrowOrCollect(Error error) {
  if (collector == nullptr) throw std::move(error);
  if (!collector->first) collector->first = std::move(error);
}

FailureCollector::FailureCollector() : outer_(std::exchange(collector, this)) {}
FailureCollector::~FailureCollector() { collector = outer_; }

}  // namespace objwire::internal
