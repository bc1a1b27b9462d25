// Sorts C++ types into Kinds, at compile time. Those of <complex> and <filesystem> are known by
// their members, as the headers are slow to compile.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "objwire/runtime/clock.h"
#include "objwire/runtime/declare.h"

namespace objwire {

template <class T>
class Stream;

namespace internal {

// Every kind of string argument travels as this. `whole` spares a `const std::string&` a copy.
struct Text {
  std::string_view view;
  const std::string* whole = nullptr;
};

// A `T&` parameter, which a caller passes with std::ref.
template <class T>
struct Mutable {
  T* pointer = nullptr;
};

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <class... Ts, template <class...> class Template>
inline constexpr bool kIs<Template<Ts...>, Template> = true;

template <class T>
inline constexpr std::size_t kArrayLength = std::extent_v<T>;
template <class T, std::size_t N>
inline constexpr std::size_t kArrayLength<std::array<T, N>> = N;

// Specialized for each type that stands for an object, with `Describe`, `ToRef` and `FromRef`.
template <class T>
struct ObjectTraits;

template <>
struct ObjectTraits<Ref> {
  static void Describe(Type& /*type*/) {}
  static Ref ToRef(const Ref& ref) { return ref; }
  static bool FromRef(Ref& value, const Ref& ref) {
    value = ref;
    return true;
  }
};

template <class T>
concept Declared = requires(Type& type, const T* sample) { ObjwireDescribe(type, sample); };

template <class T>
concept Collection = !std::is_same_v<typename T::value_type, T> &&
                     requires(T& collection, typename T::value_type item) {
                       collection.clear();
                       collection.insert(collection.end(), std::move(item));
                     };

template <class T>
concept Complex = requires(const T& number) {
  requires std::is_same_v<decltype(number.imag()), typename T::value_type>;
  requires std::is_floating_point_v<typename T::value_type> &&
               sizeof(T) == 2 * sizeof(number.real());
};

template <class T>
concept Path = requires(const T& path) {
  T::preferred_separator;
  { path.native() } -> std::same_as<const std::string&>;
};

// `char name[16]`: text up to the first NUL.
template <class T>
concept CharArray = std::is_bounded_array_v<T> && std::is_same_v<std::remove_extent_t<T>, char>;

template <class T>
concept Converted = requires(const T& value) { Conversion<T>::ToWire(value); };

// It converts, but nothing can hold one that is yet to arrive.
template <class T>
concept Transient = Converted<T> && (requires { requires Conversion<T>::kIsView; } ||
                                     !std::is_default_constructible_v<T>);

// What a span is sent as, with no copy. Nothing is ever received into one.
template <class T>
struct Borrowed : std::span<const T> {};

template <class T>
inline constexpr bool kIsByte = std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::byte>;

template <class T>
concept StringLike =
    std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view> ||
    std::is_same_v<T, const char*> || std::is_same_v<T, char*> || std::is_same_v<T, Text>;

// A result owns its text.
template <class R>
using Owned = std::conditional_t<StringLike<std::decay_t<R>>, std::string, std::decay_t<R>>;

template <class P>
concept MutableReference =
    std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>>;

template <class T>
using WireOf = Owned<decltype(Conversion<T>::ToWire(std::declval<const T&>()))>;

// Whether a T can be sent to another process and received there, alone or within another type.
template <class T>
constexpr bool Travels();

template <class R, class... Args>
constexpr bool CallbackTravels(std::function<R(Args...)>* /*function*/) {
  return std::is_same_v<R, Owned<R>> && Travels<Owned<R>>() &&
         ((!MutableReference<Args> && Travels<Owned<Args>>()) && ...);
}

// NOLINTBEGIN(bugprone-branch-clone): the order of the questions matters.
template <class T>
constexpr Kind KindOf() {
  using std::is_same_v;
  if constexpr (std::is_void_v<T>)
    return Kind::kVoid;
  else if constexpr (is_same_v<T, bool>)
    return Kind::kBool;
  else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t))
    return std::is_signed_v<T> ? Kind::kInt : Kind::kUint;
  else if constexpr (is_same_v<T, float>)
    return Kind::kFloat;
  else if constexpr (is_same_v<T, double>)
    return Kind::kDouble;
  else if constexpr (is_same_v<T, std::string> || is_same_v<T, Text> || CharArray<T>)
    return Kind::kString;
  else if constexpr (Converted<T>)
    return Kind::kConverted;
  else if constexpr (std::is_enum_v<T>)
    return Kind::kEnum;
  else if constexpr (is_same_v<T, Bytes> || is_same_v<T, std::vector<std::byte>>)
    return Kind::kBytes;
  else if constexpr (kIs<T, Borrowed>)
    return kIsByte<typename T::value_type> ? Kind::kBytes : Kind::kList;
  else if constexpr (is_same_v<T, Value>)
    return Kind::kValue;
  else if constexpr (is_same_v<T, AnyArray> || kIs<T, Array>)
    return Kind::kArray;
  else if constexpr (kIs<T, Stream>)
    return Kind::kStream;
  else if constexpr (is_same_v<T, Selector>)
    return Kind::kSelector;
  else if constexpr (kIs<T, std::chrono::duration>)
    return Kind::kDuration;
  else if constexpr (requires { requires is_same_v<typename T::clock, std::chrono::system_clock>; })
    return Kind::kTime;
  else if constexpr (kIs<T, std::optional>)
    return Kind::kOptional;
  else if constexpr (kIs<T, std::tuple> || kIs<T, std::pair>)
    return Kind::kTuple;
  else if constexpr (kIs<T, std::function>)
    return CallbackTravels(static_cast<T*>(nullptr)) ? Kind::kCallback : Kind::kOpaque;
  else if constexpr (requires { &ObjectTraits<T>::ToRef; })
    return Kind::kObject;
  else if constexpr (Declared<T>)
    return Kind::kStruct;
  else if constexpr (requires(T message) { message.SerializeAsString(); })
    return Kind::kProtobuf;
  else if constexpr (Complex<T> || is_same_v<T, std::monostate>)
    return Kind::kTuple;
  else if constexpr (kIs<T, std::variant>)
    return Kind::kVariant;
  else if constexpr (Path<T>)
    return Kind::kString;
  else if constexpr (is_same_v<T, Value::Map> ||
                     (Collection<T> && requires { typename T::mapped_type; }))
    return Kind::kMap;
  else if constexpr (kArrayLength<T> != 0 || Collection<T>)
    return Kind::kList;
  else
    return Kind::kOpaque;
}
// NOLINTEND(bugprone-branch-clone)

template <class... T>
struct TypeList {};

template <template <class...> class Template, class... T>
TypeList<std::remove_const_t<T>...> ArgumentsOf(Template<T...>*);

// The types that a T holds and cannot travel without. A declared struct checks its own.
template <class T>
constexpr auto PartsOf() {
  constexpr Kind kKind = KindOf<T>();
  if constexpr (kKind == Kind::kList && std::is_array_v<T>)
    return TypeList<std::remove_extent_t<T>>();
  else if constexpr (kKind == Kind::kOptional || kKind == Kind::kList || kKind == Kind::kMap ||
                     kKind == Kind::kStream || (kKind == Kind::kTuple && Complex<T>))
    return TypeList<typename T::value_type>();
  else if constexpr (kKind == Kind::kConverted)
    return TypeList<WireOf<T>>();
  else if constexpr (kKind == Kind::kVariant || kIs<T, std::tuple> || kIs<T, std::pair>)
    return decltype(ArgumentsOf(static_cast<T*>(nullptr)))();
  else
    return TypeList<>();
}

template <class... T>
constexpr bool AllTravel(TypeList<T...> /*types*/) {
  return (Travels<T>() && ...);
}

// Whether a T can be an argument of a send to another process.
template <class T>
constexpr bool Sendable() {
  return KindOf<T>() != Kind::kOpaque && AllTravel(PartsOf<T>());
}

template <class T>
constexpr bool Travels() {
  if constexpr (Converted<T>) {
    return !Transient<T> && requires { Conversion<T>::FromWire(std::declval<WireOf<T>>()); } &&
           Sendable<T>();
  } else {
    return Sendable<T>();
  }
}

// A container claims to be copyable even when its items are not, and a copy of a base would slice.
template <class T>
constexpr bool SafelyCopyable() {
  if constexpr (!std::is_copy_assignable_v<T> || std::is_polymorphic_v<T>) {
    return false;
  } else if constexpr (kIs<T, std::pair>) {
    return SafelyCopyable<typename T::first_type>() && SafelyCopyable<typename T::second_type>();
  } else if constexpr (requires { typename T::mapped_type; }) {
    return SafelyCopyable<typename T::mapped_type>();
  } else if constexpr (!kIs<T, Stream> &&
                       requires { requires !std::is_same_v<typename T::value_type, T>; }) {
    return SafelyCopyable<typename T::value_type>();
  } else {
    return true;
  }
}

}  // namespace internal

template <class T, std::size_t N>
struct Conversion<std::span<T, N>> {
  static constexpr bool kIsView = true;
  static internal::Borrowed<std::remove_const_t<T>> ToWire(std::span<T, N> items) {
    return {std::span<const T>(items)};
  }
};

}  // namespace objwire
