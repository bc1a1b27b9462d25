// Brings a caller's arguments and a method's parameters to one C++ signature, so that
// `Send(2)` finds an `int64_t` method and `Send("text")` a `const std::string&` one.
#pragma once

#include <functional>
#include <type_traits>

#include "objwire/runtime/type_of.h"

namespace objwire {
class Self;
}

namespace objwire::internal {

template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class T>
concept Lambda = KindOf<T>() == Kind::kOpaque && requires(T callable) { std::function{callable}; };

template <class T>
constexpr auto Canonicalize() {
  if constexpr (Integer<T>) {
    return std::type_identity<
        std::conditional_t<std::is_unsigned_v<T> && sizeof(T) == 8, std::uint64_t, std::int64_t>>{};
  } else if constexpr (StringLike<T>) {
    return std::type_identity<Text>{};
  } else if constexpr (kIs<T, std::reference_wrapper>) {
    return std::type_identity<Mutable<typename T::type>>{};
  } else if constexpr (std::is_null_pointer_v<T> || std::is_same_v<T, Self>) {
    return std::type_identity<Ref>{};
  } else if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return std::type_identity<Value>{};
  } else if constexpr (Lambda<T>) {
    return std::type_identity<decltype(std::function{std::declval<T>()})>{};
  } else {
    return std::type_identity<T>{};
  }
}

template <class T>
using Canonical = typename decltype(Canonicalize<std::decay_t<T>>())::type;

template <class R>
using CanonicalResult = std::conditional_t<Integer<std::decay_t<R>>, Canonical<R>, Owned<R>>;

// How a canonical argument is handed to an entry.
template <class C>
using Passed =
    std::conditional_t<std::is_scalar_v<C> || std::is_same_v<C, Selector> || kIs<C, Mutable>, C,
                       const C&>;

template <class T>
decltype(auto) Pass(const T& argument) {
  using C = Canonical<const T&>;
  if constexpr (std::is_same_v<T, C>) {
    return argument;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return Text{argument, &argument};
  } else if constexpr (std::is_same_v<C, Text> && std::is_pointer_v<T>) {
    return Text{argument != nullptr ? argument : ""};
  } else if constexpr (std::is_same_v<C, Text>) {
    return Text{argument};
  } else if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return Value();
  } else if constexpr (kIs<C, Mutable>) {
    return C{&argument.get()};
  } else {
    return static_cast<C>(argument);
  }
}

// From a canonical value back to T, with a range check for integers.
template <class T, class C>
T Narrow(C value, Ran ran) {
  if constexpr (Integer<T> && sizeof(T) < sizeof(C)) {
    if (static_cast<C>(static_cast<T>(value)) != value) [[unlikely]]
      ThrowMisfit(value, TypeOf<T>(), ran);
  }
  return static_cast<T>(std::move(value));
}

template <class R, class... Args>
const Signature& SignatureOf() {
  static const auto* const signature = new Signature{&TypeOf<R>(), {&TypeOf<Args>()...}};
  return *signature;
}

}  // namespace objwire::internal
