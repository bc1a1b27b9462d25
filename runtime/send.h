// The send: a cached lookup and a call, inlined where it is written.
#pragma once

#include "objwire/runtime/future.h"
#include "objwire/runtime/internal/canonical.h"
#include "objwire/runtime/invocation.h"
#include "objwire/runtime/ref.h"

namespace objwire {
namespace internal {

// The entry of the root class's own `init`.
extern constinit std::atomic<Entry> root_init;

// Both take the addresses of canonical arguments. `self` may be null.
PromisePtr SendAsync(Object* self, const Key* key, void* const* arguments);
void SendOneway(Object* self, const Key* key, void* const* arguments);

Value Perform(Object* self, Selector selector, std::span<const Value> arguments);
PromisePtr PerformLater(Object* self, Selector selector, std::span<const Value> arguments,
                        Invocation::Mode mode);

// Valid for the rest of the expression. Nothing writes through them.
template <class... T>
std::array<void*, sizeof...(T)> Addresses(const T&... values) {
  return {const_cast<T*>(std::addressof(values))...};
}

// All that depends on one canonical signature.
template <class R, class... Args>
struct Shaped {
  static_assert(std::is_void_v<R> || std::is_default_constructible_v<R>,
                "objwire: a result needs a default constructor, as a send to nil returns one");

  using Function = R (*)(Object*, const Slot*, Passed<Args>...);

  [[gnu::always_inline]] static R Call(Object* self, const Slot* slot, Passed<Args>... arguments) {
    return reinterpret_cast<Function>(slot->entry.load(std::memory_order_acquire))(self, slot,
                                                                                   arguments...);
  }

  [[gnu::noinline]] static R Indirect(Object* self, const Slot* slot, Passed<Args>... arguments) {
    if constexpr (std::is_void_v<R>) {
      SendIndirect(self, slot, Addresses(arguments...).data(), nullptr);
    } else {
      R result{};
      SendIndirect(self, slot, Addresses(arguments...).data(), std::addressof(result));
      return result;
    }
  }

  static void Spread(Object* self, const Slot* slot, void* const* arguments, void* result) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      if constexpr (std::is_void_v<R>) {
        Call(self, slot, Cast<Args>(arguments[I])...);
      } else {
        Cast<R>(result) = Call(self, slot, Cast<Args>(arguments[I])...);
      }
    }(std::index_sequence_for<Args...>{});
  }

  static Entry IndirectEntry() { return reinterpret_cast<Entry>(&Indirect); }

  static constexpr Shape kShape{&typeid(Function), &SignatureOf<R, Args...>, &IndirectEntry,
                                &Spread};
};

template <class R, class... Args>
using ShapeFor = Shaped<CanonicalResult<R>, Canonical<Args>...>;

template <SelectorLiteral Name, class S>
inline constinit Site site{{}, Name.text, &S::kShape};

template <class R, SelectorLiteral Name, class... Args>
Site& SiteFor() {
  static_assert(NameTakes(Name.text, sizeof...(Args)),
                "objwire: a selector with colons takes one argument for each colon");
  static_assert(std::is_same_v<R, Owned<R>>,
                "objwire: a send returns its result by value; ask for std::string, not a view or a "
                "reference");
  return site<Name, ShapeFor<R, Args...>>;
}

inline const Key* KeyOf(Site& site) {
  const Key* key = site.key.load(std::memory_order_acquire);
  return key != nullptr ? key : InternKey(site);
}

template <class R, class... Args>
[[gnu::always_inline]] inline R SendThrough(Object* self, const Slot* slot,
                                            const Args&... arguments) {
  using S = ShapeFor<R, const Args&...>;
  if constexpr (Integer<R>) {
    return Narrow<R>(S::Call(self, slot, Pass(arguments)...), Ran::kMaybe);
  } else {
    return S::Call(self, slot, Pass(arguments)...);
  }
}

}  // namespace internal

// A selector chosen at run time, bound to a signature. Sending one is as fast as sending a literal.
template <class R, class... Params>
class Message<R(Params...)> {
 public:
  // Throws kBadArguments if the selector's colons do not match the signature.
  explicit Message(Selector selector)
      : key_(internal::InternKey(selector, internal::ShapeFor<R, Params...>::kShape)) {}

  Selector selector() const { return key_->selector; }
  const internal::Key* key() const { return key_; }

 private:
  const internal::Key* key_;
};

template <class Derived>
template <class R, SelectorLiteral Name, class... Args>
[[gnu::always_inline]] inline R Receiver<Derived>::Send(const Args&... arguments) const& {
  internal::Object* const self = target();
  if (self == nullptr) [[unlikely]]
    return R();
  const internal::Slot* slot = FindSlot(self->isa.load(std::memory_order_acquire),
                                        internal::SiteFor<R, Name, const Args&...>());
  return internal::SendThrough<R>(self, slot, arguments...);
}

template <class Derived>
template <class R, class... Params>
[[gnu::always_inline]] inline R Receiver<Derived>::Send(
    Message<R(Params...)> message, const std::type_identity_t<Params>&... arguments) const& {
  internal::Object* const self = target();
  if (self == nullptr) [[unlikely]]
    return R();
  const internal::Slot* slot = FindSlot(self->isa.load(std::memory_order_acquire), message.key());
  return internal::SendThrough<R>(self, slot, arguments...);
}

template <class R, SelectorLiteral Name>
  requires(std::is_same_v<R, Ref> && std::string_view(Name.text) == "init")
[[gnu::always_inline]] inline R Ref::Send() && {
  if (object_ == nullptr) [[unlikely]]
    return nullptr;
  const internal::Slot* slot =
      FindSlot(object_->isa.load(std::memory_order_acquire), internal::SiteFor<R, Name>());
  if (slot->entry.load(std::memory_order_acquire) ==
      internal::root_init.load(std::memory_order_relaxed))
    return std::move(*this);
  return internal::SendThrough<R>(object_, slot);
}

template <class Derived>
template <class R, SelectorLiteral Name, class... Args>
Result<R> Receiver<Derived>::TrySend(const Args&... arguments) const {
  return Try([&]() -> R { return Send<R, Name>(arguments...); });
}

template <class Derived>
template <class R, SelectorLiteral Name, class... Args>
Future<R> Receiver<Derived>::SendAsync(const Args&... arguments) const {
  const internal::Key* key = KeyOf(internal::SiteFor<R, Name, const Args&...>());
  return Future<R>(
      internal::SendAsync(target(), key, internal::Addresses(internal::Pass(arguments)...).data()));
}

template <class Derived>
template <class R, class... Params>
Future<R> Receiver<Derived>::SendAsync(Message<R(Params...)> message,
                                       const std::type_identity_t<Params>&... arguments) const {
  return Future<R>(internal::SendAsync(target(), message.key(),
                                       internal::Addresses(internal::Pass(arguments)...).data()));
}

template <class Derived>
template <SelectorLiteral Name, class... Args>
void Receiver<Derived>::SendOneway(const Args&... arguments) const {
  const internal::Key* key = KeyOf(internal::SiteFor<void, Name, const Args&...>());
  internal::SendOneway(target(), key, internal::Addresses(internal::Pass(arguments)...).data());
}

template <class Derived>
Value Receiver<Derived>::Perform(Selector selector, const std::vector<Value>& arguments) const {
  return internal::Perform(target(), selector, arguments);
}

template <class Derived>
Future<Value> Receiver<Derived>::PerformAsync(Selector selector,
                                              const std::vector<Value>& arguments) const {
  return Future<Value>(
      internal::PerformLater(target(), selector, arguments, Invocation::Mode::kAsync));
}

template <class Derived>
void Receiver<Derived>::PerformOneway(Selector selector,
                                      const std::vector<Value>& arguments) const {
  internal::PerformLater(target(), selector, arguments, Invocation::Mode::kOneway);
}

template <class Derived>
template <class T>
T Receiver<Derived>::Get(std::string_view key) const {
  if (target() == nullptr) return T();
  // With its type, a remote object can match the names of its members, and check its unit.
  if constexpr (internal::Require<"a property's value", T>())
    return Send<T, "valueForKey:">(key);
  else
    return T();
}

template <class Derived>
template <class T>
void Receiver<Derived>::Set(std::string_view key, const T& value) const {
  Send<void, "setValue:forKey:">(Value::From(value), key);
}

template <class Derived>
bool Receiver<Derived>::RespondsTo(Selector selector) const {
  return Send<bool, "respondsToSelector:">(selector);
}

}  // namespace objwire
