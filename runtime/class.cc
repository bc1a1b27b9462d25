#include "objwire/runtime/class.h"

#include <algorithm>
#include <utility>

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/internal/side.h"

namespace objwire {

using internal::ClassData;
using internal::DataOf;
using internal::TheRegistry;

namespace {

Method Snapshot(ClassData& owner, Selector selector) {
  const internal::MethodRecord& record = owner.methods.at(selector);
  return {Class(&owner),         selector,  record.imp, record.flags.value_or(kNoFlags),
          record.argument_names, record.doc};
}

}  // namespace

namespace internal {

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

bool Inherits(const ClassData* cls, const ClassData* ancestor) {
  while (cls != nullptr && cls != ancestor) cls = cls->super();
  return cls != nullptr;
}

MethodRecord& RecordFor(ClassData& cls, Selector selector) {
  const auto [entry, added] = cls.methods.try_emplace(selector);
  if (added) entry->second.order = TheRegistry().next_order++;
  return entry->second;
}

void Shadow(ClassData& cls, Selector selector) {
  if (MethodRecord& record = RecordFor(cls, selector); record.imp)
    record.shadowed.push_back(Snapshot(cls, selector));
}

namespace {

void Forget(ClassData& cls, Selector selector) {
  cls.cache.Forget(selector);
  if (!selector) cls.unresolvable.clear();
  for (ClassData* subclass : cls.subclasses) Forget(*subclass, selector);
}

void CheckReceiver(const ClassData& cls, Selector selector, const Imp& imp) {
  const InstanceType* needed = imp.data()->code.receiver;
  if (needed == nullptr || needed == cls.storage.type || Inherits(&cls, needed->cls)) return;
  throw Error(Code::kMisuse, cls.name + " " + selector.name() + ": the implementation works on a " +
                                 Demangle(*needed->identity) + ", which this class does not hold");
}

}  // namespace

void Invalidate(ClassData& cls, Selector selector) {
  Forget(cls, selector);
  // A new resolver gets to see the misses that the old one declined.
  if (cls.is_metaclass &&
      (selector.name() == "resolveInstanceMethod:" || selector.name() == "resolveClassMethod:")) {
    Forget(*cls.partner, {});
    Forget(cls, {});
  }
  method_epoch.fetch_add(1, std::memory_order_release);
}

void CheckFits(const ClassData& cls, Selector selector, const Imp& imp) {
  if (!selector || !imp) throw Error(Code::kMisuse, "a method needs a selector and an Imp");
  if (!NameTakes(selector.name(), imp.signature().arguments.size())) {
    throw Error(Code::kMisuse, cls.name + " " + selector.name() +
                                   " needs one colon for each argument of " +
                                   ToString(imp.signature()));
  }
  CheckReceiver(cls, selector, imp);
  const auto found = cls.methods.find(selector);
  if (found == cls.methods.end() || !found->second.imp) return;
  const Imp& old = found->second.imp;
  if (*old.data()->code.canonical != *imp.data()->code.canonical) {
    throw Error(Code::kMisuse, cls.name + " " + selector.name() + " is " +
                                   ToString(old.signature()) + " and cannot become " +
                                   ToString(imp.signature()));
  }
}

Imp Install(ClassData& cls, Selector selector, Imp imp) {
  const MethodFlags flags = Search(cls, selector).flags;
  MethodRecord& record = RecordFor(cls, selector);
  record.flags = flags;
  std::swap(record.imp, imp);
  Invalidate(cls, selector);
  return imp;
}

void Reparent(ClassData& cls, ClassData* superclass) {
  if (ClassData* old = cls.super()) old->subclasses.erase(&cls);
  cls.superclass.store(superclass, std::memory_order_release);
  if (superclass != nullptr) superclass->subclasses.insert(&cls);
  Invalidate(cls, {});
}

}  // namespace internal

namespace {

// Reads a member that the registry's mutex guards.
template <class T>
T Guarded(Class cls, T ClassData::* member) {
  const std::lock_guard lock(TheRegistry().mutex);
  return cls ? DataOf(cls)->*member : T();
}

template <class Member>
std::optional<Member> FindNamed(Class cls, std::vector<Member> (Class::*list)() const,
                                std::string_view name) {
  for (; cls; cls = cls.superclass()) {
    for (Member& member : (cls.*list)()) {
      if (member.name == name) return std::move(member);
    }
  }
  return std::nullopt;
}

ClassData& Changeable(Class cls) {
  if (!cls) throw Error(Code::kMisuse, "the null class cannot be changed");
  return *DataOf(cls);
}

}  // namespace

Class Class::Find(std::string_view name) {
  Root();
  const std::lock_guard lock(TheRegistry().mutex);
  const auto found = TheRegistry().by_name.find(name);
  return found != TheRegistry().by_name.end() && found->second->registered ? Class(found->second)
                                                                           : Class();
}

std::vector<Class> Class::All() {
  Root();
  const std::lock_guard lock(TheRegistry().mutex);
  std::vector<Class> classes;
  for (const auto& [name, cls] : TheRegistry().by_name) {
    if (cls->registered) classes.emplace_back(cls);
  }
  return classes;
}

Class Class::Of(const internal::InstanceType& type) {
  return Class(type.cls.load(std::memory_order_acquire));
}

Class Class::From(const Ref& object) {
  return object.GetClass().is_metaclass()
             ? Class(static_cast<internal::ClassHead*>(object.object()))
             : Class();
}

std::string_view Class::name() const { return *this ? DataOf(*this)->name : std::string_view(); }
std::string Class::doc() const { return Guarded(*this, &ClassData::doc); }
Class Class::superclass() const { return Class(*this ? DataOf(*this)->super() : nullptr); }
Class Class::metaclass() const { return *this ? internal::VisibleClass(head_) : Class(); }
bool Class::is_metaclass() const { return *this && DataOf(*this)->is_metaclass; }
std::size_t Class::instance_size() const { return *this ? DataOf(*this)->storage.size : 0; }
Concurrency Class::concurrency() const {
  return *this ? DataOf(*this)->concurrency : Concurrency::kSerial;
}
bool Class::IsSubclassOf(Class ancestor) const { return Inherits(DataOf(*this), DataOf(ancestor)); }

std::vector<Method> Class::Methods() const {
  if (!*this) return {};
  ClassData& cls = *DataOf(*this);
  std::vector<Method> methods;
  const std::lock_guard lock(TheRegistry().mutex);
  for (const auto& [selector, record] : cls.methods) {
    if (record.imp) methods.push_back(Snapshot(cls, selector));
    methods.insert(methods.end(), record.shadowed.rbegin(), record.shadowed.rend());
  }
  std::ranges::stable_sort(
      methods, {}, [&cls](const Method& method) { return cls.methods.at(method.selector).order; });
  return methods;
}

std::vector<Ivar> Class::Ivars() const {
  if (!*this) return {};
  const ClassData& cls = *DataOf(*this);
  return {cls.storage.ivars.begin() + static_cast<std::ptrdiff_t>(cls.inherited_ivars),
          cls.storage.ivars.end()};
}

std::vector<Property> Class::Properties() const { return Guarded(*this, &ClassData::properties); }
std::vector<Event> Class::Events() const { return Guarded(*this, &ClassData::events); }
std::vector<Protocol> Class::Protocols() const { return Guarded(*this, &ClassData::protocols); }

std::optional<Ivar> Class::FindIvar(std::string_view name) const {
  return FindNamed(*this, &Class::Ivars, name);
}
std::optional<Property> Class::FindProperty(std::string_view name) const {
  return FindNamed(*this, &Class::Properties, name);
}
std::optional<Event> Class::FindEvent(std::string_view name) const {
  return FindNamed(*this, &Class::Events, name);
}

std::optional<Method> Class::FindMethod(Selector selector) const {
  if (!InstancesRespondTo(selector)) return std::nullopt;
  const std::lock_guard lock(TheRegistry().mutex);
  const internal::Plan plan = Search(*DataOf(*this), selector);
  if (!plan.imp) return std::nullopt;
  return Snapshot(*const_cast<ClassData*>(plan.owner), selector);
}

bool Class::InstancesRespondTo(Selector selector) const {
  return *this && Responds(*DataOf(*this), selector);
}

Imp Class::ImpFor(Selector selector) const {
  if (!*this) return {};
  Initialize(*DataOf(*this));
  return Resolve(*DataOf(*this), selector).imp;
}

MethodFlags Class::FlagsOf(Selector selector) const {
  const std::lock_guard lock(TheRegistry().mutex);
  return *this ? Search(*DataOf(*this), selector).flags : kNoFlags;
}

bool Class::AddImp(Selector selector, const Imp& imp, MethodFlags flags) const {
  ClassData& cls = Changeable(*this);
  const std::lock_guard lock(TheRegistry().mutex);
  if (const auto own = cls.methods.find(selector); own != cls.methods.end() && own->second.imp)
    return false;
  CheckFits(cls, selector, imp);
  const Imp none = Install(cls, selector, imp);
  std::optional<MethodFlags>& kept = cls.methods.at(selector).flags;
  kept = kept.value_or(kNoFlags) | flags;
  return true;
}

Imp Class::ReplaceImp(Selector selector, const Imp& imp) const {
  ClassData& cls = Changeable(*this);
  const std::lock_guard lock(TheRegistry().mutex);
  CheckFits(cls, selector, imp);
  return Install(cls, selector, imp);
}

void ExchangeImps(const Method& a, const Method& b) {
  ClassData& a_class = Changeable(a.owner);
  ClassData& b_class = Changeable(b.owner);
  const std::lock_guard lock(TheRegistry().mutex);
  const Imp a_imp = Search(a_class, a.selector).imp;
  const Imp b_imp = Search(b_class, b.selector).imp;
  CheckFits(a_class, a.selector, b_imp);
  CheckFits(b_class, b.selector, a_imp);
  const Imp old_a = Install(a_class, a.selector, b_imp);
  const Imp old_b = Install(b_class, b.selector, a_imp);
}

bool Class::Adopts(Protocol protocol) const {
  return std::ranges::any_of(Protocols(),
                             [protocol](Protocol own) { return own.ConformsTo(protocol); });
}

bool Class::AddProtocol(Protocol protocol) const {
  std::vector<Protocol>& adopted = Changeable(*this).protocols;
  const std::lock_guard lock(TheRegistry().mutex);
  if (!protocol ||
      std::ranges::any_of(adopted, [protocol](Protocol own) { return own.ConformsTo(protocol); }))
    return false;
  adopted.push_back(protocol);
  return true;
}

void Class::Dispose() const {
  ClassData& cls = Changeable(*this);
  // These are destroyed after the lock is released, as that may run user code.
  std::vector<decltype(cls.methods)> doomed;
  std::vector<decltype(internal::Extras::associations)> associations;
  const std::lock_guard lock(TheRegistry().mutex);
  const auto refuse = [&cls](const char* reason) {
    return Error(Code::kMisuse, "cannot dispose of " + cls.name + ": " + reason);
  };
  if (!cls.is_disposable) throw refuse("it is a root, a metaclass, or the class of a C++ type");
  if (!cls.registered) throw refuse("it is not registered");
  if (cls.instances != 0) throw refuse("it has instances");
  if (!cls.subclasses.empty()) throw refuse("it has subclasses");
  TheRegistry().by_name.erase(cls.name);
  TheRegistry().unnamed.push_back(&cls);
  cls.registered = false;
  cls.ready = false;
  for (ClassData* half : {&cls, cls.partner}) {
    Reparent(*half, nullptr);
    doomed.push_back(std::exchange(half->methods, {}));
    if (internal::Side* side = half->side.load(std::memory_order_acquire)) {
      const std::lock_guard side_lock(side->lock);
      associations.push_back(std::exchange(side->EnsureExtras().associations, {}));
    }
  }
}

}  // namespace objwire
