// What happens when the inlined send does not find a method to call directly.
#pragma once

#include "objwire/runtime/internal/class_data.h"

namespace objwire::internal {

// All that a send of one selector to one class would run.
struct Plan {
  std::vector<std::shared_ptr<const Interposer>> interposers;  // Outermost first.
  Imp imp;                                                     // Null leads to forwarding.
  const ClassData* owner = nullptr;
  MethodFlags flags = kNoFlags;
};

// Reads the class chain only. Needs the registry's mutex.
Plan Search(const ClassData& cls, Selector selector);

// Asks the resolver after a miss. Does not initialize the class unless it has a resolver to ask.
Plan Resolve(ClassData& cls, Selector selector);

// The same for a send: initializes the class first, and fills the key's slot.
Plan ResolveAndCache(ClassData& cls, const Key* key);

// The key of a send whose arguments and result are all Values.
const Key* DynamicKey(Selector selector, std::size_t count, bool has_result);

// Whether a send can call the typed entry of `imp`.
inline bool Matches(const Key& key, const ImpData& imp) {
  return imp.code.entry != nullptr && key.shape != nullptr &&
         *key.shape->canonical == *imp.code.canonical;
}

// Whether instances of `cls` have the method, from the cache where possible.
bool Responds(ClassData& cls, Selector selector);

// Sends +initialize to `cls` and its superclasses, or waits for the thread that is doing so.
void Initialize(ClassData& cls);

// Changes whenever any lookup could give a new answer. For caches kept outside the runtime.
extern std::atomic<std::uint64_t> method_epoch;

// Such as "-[Scope read:]".
std::string DescribeSend(const Object* self, Selector selector);

// The same, with its signature, and the sender's if that reads differently.
std::string DescribeMismatch(const Object* self, Selector selector, const Signature& declared,
                             const Signature& sent);

[[noreturn]] void ThrowUnrecognized(const Object* self, Selector selector);

// The slot through which to send one of the runtime's hooks; null if the class has none.
template <class R, SelectorLiteral Name, class... Args>
[[gnu::always_inline]] inline const Slot* FindHook(Object* self) {
  Site& site = SiteFor<R, Name, Args...>();
  ClassData* const cls = IsaOf(self);
  const Slot* slot = FindSlot(cls, site);
  const std::uintptr_t tag = slot->imp.load(std::memory_order_acquire) & kTagMask;
  if (tag == kForwardTag) return nullptr;
  return tag != kUnresolvedTag || ResolveAndCache(*cls, KeyOf(site)).imp ? slot : nullptr;
}

struct Dispatcher {
  static void Run(Invocation& invocation, const Slot& slot);
  static void RunPlan(Invocation& invocation, const Plan& plan);
  static void RunImp(Invocation& invocation, ImpData& imp);
  static void SendTo(Invocation& invocation, Object* target);
  static void Proceed(Invocation& invocation);
  static void Forward(Invocation& invocation);
  static void DeliverResult(Invocation& invocation, const Type& type, void* value);
  static void Settle(Invocation& invocation) {
    if (invocation.deferred_) invocation.Settle();
  }
  static PromisePtr TakeDeferred(Invocation& invocation) { return std::move(invocation.deferred_); }
};

}  // namespace objwire::internal
