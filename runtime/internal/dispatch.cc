#include "objwire/runtime/internal/dispatch.h"

#include "objwire/runtime/internal/matching.h"

namespace objwire::internal {
namespace {

using Mode = Invocation::Mode;

[[noreturn]] void ThrowMismatch(const Invocation& invocation, const ImpData& imp, Error cause) {
  throw std::move(cause).Within(DescribeMismatch(invocation.target().object(),
                                                 invocation.selector(), *imp.code.declared,
                                                 invocation.signature()));
}

std::vector<void*> AddressesOf(std::span<const Value> arguments) {
  std::vector<void*> addresses;
  addresses.reserve(arguments.size());
  for (const Value& argument : arguments) addresses.push_back(Addresses(argument)[0]);
  return addresses;
}

}  // namespace

const Key* DynamicKey(Selector selector, std::size_t count, bool has_result) {
  static std::mutex mutex;
  static auto& signatures = *new std::map<std::pair<std::size_t, bool>, Signature>;
  const std::lock_guard lock(mutex);
  Signature& signature = signatures[{count, has_result}];
  if (signature.result == nullptr) {
    signature = {has_result ? &TypeOf<Value>() : &TypeOf<void>(),
                 std::vector(count, &TypeOf<Value>())};
  }
  return InternKey(selector, signature, nullptr);
}

std::string DescribeSend(const Object* self, Selector selector) {
  const Class cls = VisibleClass(self);
  return (cls.is_metaclass() ? "+[" : "-[") + std::string(cls.name()) + " " +
         Printable(selector.name()) + "]";
}

std::string DescribeMismatch(const Object* self, Selector selector, const Signature& declared,
                             const Signature& sent) {
  const std::string own = ToString(declared);
  const std::string other = ToString(sent);
  return DescribeSend(self, selector) + " is " + own +
         (own != other ? " but was sent as " + other : "");
}

void ThrowUnrecognized(const Object* self, Selector selector) {
  throw Error(Code::kNoSuchSelector, DescribeSend(self, selector) + ": unrecognized selector");
}

void Dispatcher::Run(Invocation& invocation, const Slot& slot) {
  for (;;) {
    const std::uintptr_t word = slot.imp.load(std::memory_order_acquire);
    if ((word & kTagMask) == kForwardTag) return Forward(invocation);
    if ((word & kTagMask) == 0) {
      if (const Counted<ImpData> imp = AcquireImp(slot)) return RunImp(invocation, *imp);
      continue;
    }
    auto& cls = *static_cast<ClassData*>(reinterpret_cast<ClassHead*>(word & ~kTagMask));
    const Plan plan = ResolveAndCache(cls, invocation.key_);
    Invocation inner(invocation.target_, invocation.key_, invocation.arguments_, invocation.result_,
                     invocation.mode_);
    RunPlan(inner, plan);
    invocation.deferred_ = std::move(inner.deferred_);
    return;
  }
}

void Dispatcher::RunPlan(Invocation& invocation, const Plan& plan) {
  invocation.plan_ = &plan;
  Proceed(invocation);
}

void Dispatcher::Proceed(Invocation& invocation) {
  const Plan& plan = *invocation.plan_;
  if (invocation.next_interposer_ == plan.interposers.size()) {
    return plan.imp ? RunImp(invocation, *plan.imp.data()) : Forward(invocation);
  }
  // The position is restored, so that an interposer may proceed more than once.
  const std::unique_ptr<std::uint32_t, void (*)(std::uint32_t*)> restore(
      &invocation.next_interposer_, [](std::uint32_t* next) { --*next; });
  (*plan.interposers[invocation.next_interposer_++])(invocation);
}

void Dispatcher::RunImp(Invocation& invocation, ImpData& imp) {
  const Key& key = *invocation.key_;
  if (Matches(key, imp)) {
    const Slot slot{{&key}, {imp.code.entry}, {reinterpret_cast<std::uintptr_t>(&imp)}};
    return key.shape->spread(invocation.target_, &slot, invocation.arguments_, invocation.result_);
  }
  const Signature& sent = *key.signature;
  const Signature& declared = *imp.code.declared;
  if (const auto refusals = RefusalsOfSend(sent, declared); !refusals.empty())
    ThrowMismatch(invocation, imp, Error(Code::kBadArguments, refusals.front()));
  const TypedStorage arguments(declared.arguments);
  FillDefaults(declared, sent.arguments.size(), arguments.data());
  for (std::size_t i = 0; i < sent.arguments.size(); ++i) {
    try {
      Convert(*sent.arguments[i], invocation.arguments_[i], *declared.arguments[i], arguments[i]);
    } catch (Error& error) {
      ThrowMismatch(invocation, imp, std::move(error).Within("argument " + std::to_string(i + 1)));
    }
  }
  const TypedStorage result(*declared.result);
  invocation.deferred_ =
      imp.code.frame_entry(invocation.target_, key.selector, &imp, arguments.data(), result[0]);
  if (invocation.deferred_) return;
  try {
    DeliverResult(invocation, *declared.result, result[0]);
  } catch (Error& error) {
    ThrowMismatch(invocation, imp, std::move(error));
  }
}

void Dispatcher::DeliverResult(Invocation& invocation, const Type& type, void* value) {
  const Type& wanted = *invocation.signature().result;
  if (wanted.kind == Kind::kVoid) return;
  if (type.kind == wanted.kind && *type.layout.identity == *wanted.layout.identity) {
    return wanted.layout.move(invocation.result_, value);
  }
  try {
    Convert(type, value, wanted, invocation.result_);
  } catch (Error& error) {
    throw std::move(error).Within("the result").With(Ran::kMaybe);
  }
}

void Dispatcher::SendTo(Invocation& invocation, Object* target) {
  invocation.deferred_ = {};
  if (target == nullptr) return;
  const Key* key = invocation.key_;
  const Slot* slot = FindSlot(IsaOf(target), key);
  if (invocation.mode_ == Mode::kBlocking && key->shape != nullptr) {
    return key->shape->spread(target, slot, invocation.arguments_, invocation.result_);
  }
  Invocation inner(target, key, invocation.arguments_, invocation.result_, invocation.mode_);
  Run(inner, *slot);
  invocation.deferred_ = std::move(inner.deferred_);
}

void Dispatcher::Forward(Invocation& invocation) {
  Object* const self = invocation.target_;
  const Selector selector = invocation.selector();
  if (const Slot* hook = FindHook<Ref, "forwardingTargetForSelector:", Selector>(self)) {
    const Ref target = SendThrough<Ref>(self, hook, selector);
    if (target && target.object() != self) return SendTo(invocation, target.object());
  }
  if (const Slot* hook =
          FindHook<void, "forwardInvocation:", std::reference_wrapper<Invocation>>(self)) {
    return SendThrough<void>(self, hook, std::ref(invocation));
  }
  if (const Slot* hook = FindHook<void, "doesNotRecognizeSelector:", Selector>(self)) {
    SendThrough<void>(self, hook, selector);
  }
  ThrowUnrecognized(self, selector);
}

void SendIndirect(Object* self, const Slot* slot, void* const* arguments, void* result) {
  Invocation invocation(self, slot->key.load(std::memory_order_relaxed), arguments, result,
                        Mode::kBlocking);
  Dispatcher::Run(invocation, *slot);
  Dispatcher::Settle(invocation);
}

void CallImp(ImpData& imp, Object* self, const Key* key, void* const* arguments, void* result) {
  const InstanceType* needed = imp.code.receiver;
  if (needed != nullptr && !Inherits(IsaOf(self), needed->cls.load(std::memory_order_acquire))) {
    throw Error(Code::kMisuse, DescribeSend(self, key->selector) + ": this Imp works on a " +
                                   Demangle(*needed->identity));
  }
  Invocation invocation(self, key, arguments, result, Mode::kBlocking);
  Dispatcher::RunImp(invocation, imp);
  Dispatcher::Settle(invocation);
}

PromisePtr SendAsync(Object* self, const Key* key, void* const* arguments) {
  const Type& type = *key->signature->result;
  const TypedStorage result(type);
  Invocation invocation(self, key, arguments, result[0], Mode::kAsync);
  try {
    if (self != nullptr) Dispatcher::Run(invocation, *FindSlot(IsaOf(self), key));
  } catch (...) {
    PromisePtr failed = Promise::Make(type);
    failed->Fail(Error::Current());
    return failed;
  }
  if (PromisePtr deferred = Dispatcher::TakeDeferred(invocation))
    return Promise::Follow(std::move(deferred), type);
  PromisePtr finished = Promise::Make(type);
  if (type.kind != Kind::kVoid) type.layout.move(finished->result(), result[0]);
  finished->Finish();
  return finished;
}

void SendOneway(Object* self, const Key* key, void* const* arguments) {
  if (self == nullptr) return;
  Invocation invocation(self, key, arguments, nullptr, Mode::kOneway);
  Dispatcher::Run(invocation, *FindSlot(IsaOf(self), key));
}

Value Perform(Object* self, Selector selector, std::span<const Value> arguments) {
  Value result;
  if (self == nullptr) return result;
  const Key* key = DynamicKey(selector, arguments.size(), true);
  SendIndirect(self, FindSlot(IsaOf(self), key), AddressesOf(arguments).data(), &result);
  return result;
}

PromisePtr PerformLater(Object* self, Selector selector, std::span<const Value> arguments,
                        Mode mode) {
  const Key* key = DynamicKey(selector, arguments.size(), mode != Mode::kOneway);
  if (mode == Mode::kAsync) return SendAsync(self, key, AddressesOf(arguments).data());
  SendOneway(self, key, AddressesOf(arguments).data());
  return {};
}

}  // namespace objwire::internal
