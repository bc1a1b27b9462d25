// Finds methods: the superclass chain, +initialize, and dynamic resolution.
#include "objwire/runtime/internal/dispatch.h"

namespace objwire::internal {
namespace {

// The class whose instances, or which itself, a lookup in `cls` is for.
ClassData& Subject(ClassData& cls) {
  if (cls.is_metaclass) return *cls.partner;
  return cls.is_hidden ? *cls.super() : cls;
}

bool HasResolver(const ClassData& subject, Selector resolver) {
  const Plan plan = Search(*subject.partner, resolver);
  return !plan.interposers.empty() || (plan.imp && plan.imp != TheRegistry().default_resolver);
}

void AskResolver(ClassData& cls, Selector selector, std::unique_lock<std::mutex>& lock) {
  static const Selector kForClass = "resolveClassMethod:";
  static const Selector kForInstances = "resolveInstanceMethod:";
  ClassData& subject = Subject(cls);
  const Selector resolver = cls.is_metaclass ? kForClass : kForInstances;
  if (cls.unresolvable.contains(selector) || !HasResolver(subject, resolver)) return;
  lock.unlock();
  Class(&subject).Send(Message<bool(Selector)>(resolver), selector);
  lock.lock();
  cls.unresolvable.insert(selector);  // Consulted only when the search fails.
}

}  // namespace

std::atomic<std::uint64_t> method_epoch{1};

Plan Search(const ClassData& cls, Selector selector) {
  Plan plan;
  std::optional<MethodFlags> flags;
  for (const ClassData* at = &cls; at != nullptr && !plan.imp; at = at->super()) {
    const auto found = at->methods.find(selector);
    if (found == at->methods.end()) continue;
    const MethodRecord& record = found->second;
    plan.interposers.insert(plan.interposers.end(), record.interposers.rbegin(),
                            record.interposers.rend());
    plan.imp = record.imp;
    plan.owner = at;
    if (!flags) flags = record.flags;
  }
  plan.flags = flags.value_or(kNoFlags);
  return plan;
}

Plan Resolve(ClassData& cls, Selector selector) {
  std::unique_lock lock(TheRegistry().mutex);
  if (!Search(cls, selector).imp) AskResolver(cls, selector, lock);
  return Search(cls, selector);
}

const Slot* Probe(ClassHead* cls, const Key* key) {
  if (const Slot* slot = MethodCache::Find(*cls, key)) return slot;
  auto& data = *static_cast<ClassData*>(cls);
  const std::lock_guard lock(TheRegistry().mutex);
  return &data.cache.Insert(key, data.methods.size());
}

const Slot* Probe(ClassHead* cls, Site& site) { return Probe(cls, KeyOf(site)); }

bool Responds(ClassData& cls, Selector selector) {
  // The answer is cached under a key that no send uses, so it may precede +initialize.
  static constinit const Signature kQuestion{};
  if (!selector) return false;
  const Key* key = InternKey(selector, kQuestion, nullptr);
  const std::uintptr_t tag = FindSlot(&cls, key)->imp.load(std::memory_order_acquire) & kTagMask;
  if (tag != kUnresolvedTag) return tag != kForwardTag;
  Resolve(cls, selector);
  const std::lock_guard lock(TheRegistry().mutex);
  const bool found = static_cast<bool>(Search(cls, selector).imp);
  cls.cache.Fill(cls.cache.Insert(key, 0), nullptr, found ? kInterposedTag : kForwardTag);
  return found;
}

void Initialize(ClassData& cls) {
  ClassData& subject = Subject(cls);
  if (subject.ready.load(std::memory_order_acquire)) return;
  if (!subject.registered.load(std::memory_order_acquire)) {
    throw Error(Code::kMisuse,
                "the class " + subject.name +
                    " has been disposed of, or still waits for its superclass to be defined");
  }
  ClassData* const parent = subject.super();
  if (parent != nullptr) Initialize(*parent);

  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  registry.initialized.wait(lock, [&] {
    return subject.initialization != Initialization::kRunning ||
           subject.initializer == std::this_thread::get_id();
  });
  std::exception_ptr failure;
  if (subject.initialization == Initialization::kNotStarted) {
    subject.initialization = Initialization::kRunning;
    subject.initializer = std::this_thread::get_id();
    const bool has_method = static_cast<bool>(Search(*subject.partner, "initialize").imp);
    lock.unlock();
    try {
      if (has_method) Class(&subject).Send<void, "initialize">();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    subject.initialization = Initialization::kDone;
    registry.initialized.notify_all();
  }
  // A class that was initialized from within its superclass's +initialize is not ready until that
  // returns. Nothing is cached for it meanwhile, so other threads come here and wait above.
  if (subject.initialization == Initialization::kDone && (parent == nullptr || parent->ready)) {
    subject.ready.store(true, std::memory_order_release);
  }
  if (failure) std::rethrow_exception(failure);
}

Plan ResolveAndCache(ClassData& cls, const Key* key) {
  Initialize(cls);
  std::unique_lock lock(TheRegistry().mutex);
  if (!Search(cls, key->selector).imp) AskResolver(cls, key->selector, lock);
  Plan plan = Search(cls, key->selector);
  if (!Subject(cls).ready.load(std::memory_order_relaxed)) return plan;
  Slot& slot = cls.cache.Insert(key, cls.methods.size());
  if (!plan.interposers.empty()) {
    cls.cache.Fill(slot, nullptr, kInterposedTag);
  } else if (const ImpData* imp = plan.imp.data()) {
    cls.cache.Fill(slot, Matches(*key, *imp) ? imp->code.entry : nullptr,
                   reinterpret_cast<std::uintptr_t>(imp));
  } else {
    cls.cache.Fill(slot, nullptr, kForwardTag);
  }
  return plan;
}

}  // namespace objwire::internal
