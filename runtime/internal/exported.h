// Gives a C++ function a signature that can travel. Its out-parameters become results, a status
// becomes an error, a unique_ptr becomes a shared one, and views get something to refer to.
#pragma once

#include "objwire/runtime/internal/adapter.h"

namespace objwire::internal {

template <class T>
inline constexpr bool kIsSpan = false;
template <class T, std::size_t N>
inline constexpr bool kIsSpan<std::span<T, N>> = true;

template <class T>
concept StatusType = requires(const T& status) { StatusTraits<T>::Check(status); };

// `Type` is what a result or an event's value is sent as, and `Of` makes one.
template <class T>
struct Sent {
  using Type = Owned<T>;
  template <class Given>
  static Type Of(Given&& given) {
    if constexpr (std::is_pointer_v<T> && StringLike<T>)
      return Type(Pass(given).view);
    else
      return Type(std::forward<Given>(given));
  }
};
template <Transient T>
  requires(!kIsSpan<T>)
struct Sent<T> {
  using Type = WireOf<T>;
  static Type Of(const T& given) { return Type(Conversion<T>::ToWire(given)); }
};
template <class T, std::size_t N>
struct Sent<std::span<T, N>> {
  using Type = std::conditional_t<N == std::dynamic_extent, std::vector<std::remove_const_t<T>>,
                                  std::array<std::remove_const_t<T>, N>>;
  static Type Of(std::span<T, N> items) {
    if constexpr (N == std::dynamic_extent) {
      return Type(items.begin(), items.end());
    } else {
      Type copy;
      for (std::size_t i = 0; i < N; ++i) copy[i] = items[i];
      return copy;
    }
  }
};
template <class T, class Deleter>
struct Sent<std::unique_ptr<T, Deleter>> {
  using Type = std::shared_ptr<T>;
  static Type Of(std::unique_ptr<T, Deleter> object) { return object; }
};

template <class R>
using SentAs = typename Sent<std::decay_t<R>>::Type;

// A Transient argument, with the value that it was made from.
template <class T>
struct Received {
  struct State {
    explicit State(WireOf<T>&& arrived)
        : wire(std::move(arrived)), value(Conversion<T>::FromWire(wire)) {}
    const WireOf<T> wire;
    const decltype(Conversion<T>::FromWire(wire)) value;
  };
  std::shared_ptr<const State> state;
};

}  // namespace objwire::internal

template <class T>
struct objwire::Conversion<objwire::internal::Received<T>> {
  using Received = internal::Received<T>;
  static const internal::WireOf<T>& ToWire(const Received& received) {
    return received.state->wire;
  }
  static Received FromWire(internal::WireOf<T> wire) {
    return {std::make_shared<typename Received::State>(std::move(wire))};
  }
};

namespace objwire::internal {

// How one parameter gets its value.
enum class Passing : std::uint8_t {
  kAsIs,
  kOwned,     // A span of const items, which refers to a vector.
  kReceived,  // See Received.
  kOut,       // `T&` or `T*`.
  kInOut,     // A span that the method may write to.
};

// NOLINTBEGIN(bugprone-branch-clone): the order of the questions matters.
template <class P, Role kRole>
constexpr Passing PassingOf() {
  using Plain = std::decay_t<P>;
  if constexpr (kRole != Role::kArgument)
    return Passing::kAsIs;
  else if constexpr (MutableReference<P>)
    return Passing::kOut;
  else if constexpr (std::is_pointer_v<Plain>)
    return std::is_const_v<std::remove_pointer_t<Plain>> ||
                   !std::is_object_v<std::remove_pointer_t<Plain>>
               ? Passing::kAsIs
               : Passing::kOut;
  else if constexpr (kIsSpan<Plain>)
    return std::is_const_v<typename Plain::element_type> ? Passing::kOwned : Passing::kInOut;
  else if constexpr (Transient<Plain>)
    return Passing::kReceived;
  else
    return Passing::kAsIs;
}
// NOLINTEND(bugprone-branch-clone)

template <class P, Passing kPassing>
constexpr auto HolderOf() {
  using Plain = std::remove_cvref_t<P>;
  if constexpr (kPassing == Passing::kOut)
    return std::type_identity<
        std::conditional_t<MutableReference<P>, Plain, std::remove_pointer_t<Plain>>>();
  else if constexpr (kPassing == Passing::kReceived)
    return std::type_identity<Received<Plain>>();
  else if constexpr (kPassing == Passing::kAsIs)
    return std::type_identity<Owned<P>>();
  else
    return std::type_identity<SentAs<P>>();
}

// The parameters and result of F, as a method of T that other processes may call.
template <class T, class F, class Params = Parameters<T, typename Callable<F>::Type>,
          class = std::make_index_sequence<Params::kCount>>
struct Exported;

template <class T, class F, class Params, std::size_t... I>
struct Exported<T, F, Params, std::index_sequence<I...>> {
  template <std::size_t N>
  using At = typename Params::template At<N>;
  static constexpr std::array<Passing, sizeof...(I)> kPassings{
      PassingOf<At<I>, Params::kRoles[I]>()...};
  // The type that travels for a parameter.
  template <std::size_t N>
  using Holder = typename decltype(HolderOf<At<N>, kPassings[N]>())::type;
  using Returned = typename Params::Returned;

  static constexpr std::size_t Count([[maybe_unused]] Passing passing) {
    return ((kPassings[I] == passing ? 1 : 0) + ... + 0);
  }
  static constexpr std::size_t kOuts = Count(Passing::kOut);
  static constexpr std::size_t kArguments = Params::Count(Role::kArgument) - kOuts;
  static constexpr bool kTakesSelf = Params::Count(Role::kSelf) != 0;
  static constexpr bool kReturnsNothing =
      std::is_void_v<Returned> || StatusType<std::decay_t<Returned>>;
  static constexpr bool kNeedsWrapper =
      Count(Passing::kAsIs) != sizeof...(I) || StatusType<std::decay_t<Returned>> ||
      Transient<std::decay_t<Returned>> || kIs<Returned, std::unique_ptr>;

  // As in `Read(float* buffer, int size)`. The method would write past a single item.
  template <class P>
  static constexpr bool kMayBeSize =
      MutableReference<P> || std::is_pointer_v<P>
          ? std::is_same_v<std::remove_pointer_t<std::decay_t<P>>, std::size_t>
          : Integer<std::decay_t<P>>;
  template <std::size_t N>
  static constexpr bool kMayBeBuffer =
      kPassings[N] == Passing::kOut && std::is_pointer_v<At<N>> &&
      (kMayBeSize<At<N + 1>> || kIsByte<Holder<N>> || std::is_same_v<Holder<N>, char>);

  template <std::size_t N>
  static constexpr bool ParameterTravels() {
    if constexpr (Params::kRoles[N] != Role::kArgument)
      return true;
    else if constexpr (kPassings[N] == Passing::kReceived)
      return Sendable<std::decay_t<At<N>>>();
    else
      return Travels<Holder<N>>() && !kMayBeBuffer<N> && !std::is_array_v<Holder<N>> &&
             !std::is_same_v<At<N>, char*>;
  }
  // What a Reply takes is not wrapped.
  using Answer = std::conditional_t<
      std::is_void_v<Returned>, Owned<typename Params::Answer>,
      std::conditional_t<
          kReturnsNothing, void,
          std::conditional_t<kNeedsWrapper,
                             SentAs<std::conditional_t<kReturnsNothing, int, Returned>>,
                             Owned<Returned>>>>;
  static constexpr bool kAnswersTwice =
      Params::Count(Role::kReply) != 0 && kOuts + Count(Passing::kInOut) != 0;
  static constexpr bool kIsMisplaced =
      !std::is_void_v<typename Callable<F>::Owner> && Params::Count(Role::kInstance) != 1;
  static constexpr bool kTravels = !kIsMisplaced && (ParameterTravels<I>() && ...) &&
                                   (Travels<Answer>() || kIs<Answer, Future>) && !kAnswersTwice;

  template <std::size_t N = 0>
  static constexpr Diagnosis Why() {
    if constexpr (kIsMisplaced) {
      return "objwire: this member belongs to another C++ class, or is given as a class method";
    } else if constexpr (kAnswersTwice) {
      return "objwire: a method that takes a Reply can have no out-parameters";
    } else if constexpr (N == sizeof...(I)) {
      return CannotTravel<Answer>("the result");
    } else if constexpr (ParameterTravels<N>()) {
      return Why<N + 1>();
    } else {
      const Diagnosis place =
          Diagnosis("parameter ") + (N + (std::is_void_v<typename Callable<F>::Owner> ? 1 : 0));
      if constexpr (kMayBeBuffer<N> || std::is_array_v<Holder<N>>)
        return Diagnosis("objwire: ") + place + ", of type " + NameOf<At<N>>() +
               ", looks like a buffer, whose length cannot be known; bind a lambda that takes a "
               "std::span or returns a vector";
      else if constexpr (kPassings[N] == Passing::kReceived)
        return CannotTravel<At<N>, std::decay_t<At<N>>>(place);
      else
        return CannotTravel<At<N>, Holder<N>>(place);
    }
  }
};

template <class R, class... P>
auto SignatureFrom(std::tuple<std::type_identity<P>...>) -> R (*)(P...);

// Calls F through that signature. With `kInOut`, the caller gives each out-parameter its first
// value.
template <class T, class F, bool kInOut, class Method = Exported<T, F>,
          class = std::make_index_sequence<Method::kPassings.size()>>
struct Wrapper;

template <class T, class F, bool kInOut, class Method, std::size_t... I>
struct Wrapper<T, F, kInOut, Method, std::index_sequence<I...>> {
  template <std::size_t N>
  using Holder = typename Method::template Holder<N>;

  static constexpr bool IsGiven(std::size_t n) {
    return kInOut || Method::kPassings[n] != Passing::kOut;
  }
  static constexpr bool IsReturned(std::size_t n) { return Method::kPassings[n] >= Passing::kOut; }
  static constexpr std::size_t PlaceOf([[maybe_unused]] std::size_t n) {
    return ((I < n && IsGiven(I) ? 1 : 0) + ... + 0);
  }

  template <std::size_t N>
  static constexpr auto Parameter() {
    if constexpr (!IsGiven(N))
      return std::tuple<>();
    else if constexpr (Method::kPassings[N] == Passing::kAsIs)
      return std::tuple<std::type_identity<typename Method::template At<N>>>();
    else
      return std::tuple<std::type_identity<Holder<N>>>();
  }

  // A tuple of the one value that the method may write to, or an empty one.
  template <std::size_t N, class Given>
  static auto Start([[maybe_unused]] Given& given) {
    if constexpr (!IsReturned(N))
      return std::tuple<>();
    else if constexpr (!IsGiven(N))
      return std::tuple<Holder<N>>();
    else
      return std::tuple<Holder<N>>(std::get<PlaceOf(N)>(std::move(given)));
  }

  template <std::size_t N, class Given, class Written>
  static decltype(auto) Argument([[maybe_unused]] Given& given, [[maybe_unused]] Written& written) {
    if constexpr (IsReturned(N) && std::is_pointer_v<typename Method::template At<N>>)
      return std::addressof(std::get<0>(std::get<N>(written)));
    else if constexpr (IsReturned(N))
      return std::get<0>(std::get<N>(written));
    else if constexpr (Method::kPassings[N] == Passing::kReceived)
      return (std::get<PlaceOf(N)>(given).state->value);
    else
      return std::get<PlaceOf(N)>(std::move(given));
  }

  template <class... Part>
  static auto Join(std::tuple<Part...> parts) {
    if constexpr (sizeof...(Part) == 1)
      return std::get<0>(std::move(parts));
    else if constexpr (sizeof...(Part) > 1)
      return parts;
  }

  using First = std::conditional_t<
      Method::kReturnsNothing, std::tuple<>,
      std::tuple<std::conditional_t<Method::kReturnsNothing, int, typename Method::Answer>>>;
  using Result = decltype(Join(
      std::tuple_cat(std::declval<First>(),
                     std::declval<std::conditional_t<(Method::kPassings[I] >= Passing::kOut),
                                                     std::tuple<Holder<I>>, std::tuple<>>>()...)));

  template <class... Given>
  Result operator()(Given&&... arguments) {
    using Returned = std::decay_t<typename Method::Returned>;
    [[maybe_unused]] auto given = std::forward_as_tuple(std::forward<Given>(arguments)...);
    [[maybe_unused]] std::tuple<decltype(Start<I>(given))...> written(Start<I>(given)...);
    // The result may refer to a temporary argument, so it is taken within the same expression.
    First first = [&] {
      if constexpr (std::is_void_v<Returned>)
        return std::invoke(function, Argument<I>(given, written)...), First();
      else if constexpr (StatusType<Returned>)
        return ThrowIfFailed(std::invoke(function, Argument<I>(given, written)...)), First();
      else
        return First(Sent<Returned>::Of(std::invoke(function, Argument<I>(given, written)...)));
    }();
    return Join(std::tuple_cat(std::move(first), std::move(std::get<I>(written))...));
  }

  static auto Declaration() {
    return decltype(SignatureFrom<Result>(std::tuple_cat(Parameter<I>()...)))();
  }

  [[no_unique_address]] F function;
};

template <class T, class F, bool kInOut>
struct Callable<Wrapper<T, F, kInOut>> {
  using Type = std::remove_pointer_t<decltype(Wrapper<T, F, kInOut>::Declaration())>;
  using Owner = typename Callable<F>::Owner;
};

// Empty, with a compile error, if F cannot be exported.
template <class T, bool kInOut = false, class F>
ImpDraft DraftExported([[maybe_unused]] F function) {
  if constexpr (!Exported<T, F>::kTravels) {
    return static_cast<void>(Refused<Exported<T, F>>()), ImpDraft();
  } else if constexpr (Exported<T, F>::kNeedsWrapper) {
    return Adapter<T, Wrapper<T, F, kInOut>>::Draft({std::move(function)});
  } else {
    return Adapter<T, F>::Draft(std::move(function));
  }
}

}  // namespace objwire::internal
