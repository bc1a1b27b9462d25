// A value whose type is known only at run time.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "objwire/runtime/array.h"
#include "objwire/runtime/clock.h"
#include "objwire/runtime/ref.h"
#include "objwire/runtime/text.h"

namespace objwire {

using Bytes = std::vector<std::uint8_t>;

// A stream whose items have no static type. `value.As<Stream<Value>>()` reads it.
struct AnyStream {
  Ref source;
  friend bool operator==(const AnyStream&, const AnyStream&) = default;
};

// A duration that has no static unit. `value.As<std::chrono::milliseconds>()` reads it.
struct AnyDuration {
  std::int64_t nanoseconds = 0;
  double fraction = 0;  // Of a further nanosecond; between -0.5 and 0.5.
  friend bool operator==(const AnyDuration&, const AnyDuration&) = default;
};

// A time point of the system clock.
struct AnyTime {
  AnyDuration since_epoch;
  friend bool operator==(const AnyTime&, const AnyTime&) = default;
};

struct AnyComplex {
  double real = 0;
  double imaginary = 0;
  friend bool operator==(const AnyComplex&, const AnyComplex&) = default;
};

// Typed data boxes as follows: a struct is a Map from its field names, a tuple is a List, an enum
// or a selector is its name, an empty optional is nil, a protobuf message is its Bytes, and a
// callback is an object that answers `call`. docs/types.md has variants and flags.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<Value, Value>>;  // Keeps the order of insertion.
  // An integer is a uint64_t only above the range of int64_t, and a Ref is never nil.
  using Variant =
      std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Bytes,
                   List, Map, Ref, AnyArray, AnyStream, AnyDuration, AnyTime, AnyComplex>;

  Value() : variant_() {}
  Value(std::nullptr_t) : Value() {}
  template <std::integral T>
  Value(T number) : Value() {
    if constexpr (std::same_as<T, bool>) {
      variant_.emplace<bool>(number);
    } else if (number > 0 && static_cast<std::uint64_t>(number) > INT64_MAX) {
      variant_.emplace<std::uint64_t>(number);
    } else {
      variant_.emplace<std::int64_t>(number);
    }
  }
  Value(double number);
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(text != nullptr ? Value(std::string(text)) : Value()) {}
  Value(Bytes bytes);
  Value(List list);
  Value(Map map);
  Value(Ref ref);
  Value(AnyArray array);
  Value(AnyStream stream);
  Value(AnyDuration duration);
  Value(AnyTime time);
  Value(AnyComplex number);
  template <class Rep, class Period>
  Value(std::chrono::duration<Rep, Period> duration) : Value(From(duration)) {}
  template <class Duration>
  Value(std::chrono::sys_time<Duration> time) : Value(From(time)) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value() {
    if (variant_.index() >= kIndexOf<std::string>) Destroy();
  }

  template <class T>
  static Value From(const T& value);

  // Converts without loss, or throws kBadArguments.
  template <class T>
  T As() const;

  // The alternative T, or null.
  template <class T>
  const T* If() const {
    return std::get_if<T>(&variant_);
  }
  template <class T>
  T* If() {
    return std::get_if<T>(&variant_);
  }
  bool is_nil() const { return variant_.index() == 0; }
  const Variant& variant() const { return variant_; }

  // In a Map, the value under a string key; otherwise null.
  const Value* Find(std::string_view key) const;

  // Roughly the memory that it holds.
  std::size_t Footprint() const;

  // Exact: 1 differs from 1.0.
  friend bool operator==(const Value& a, const Value& b);

  // For the library. The index of an alternative, to switch on.
  template <class T>
  static constexpr std::size_t kIndexOf = []<class... All>(std::variant<All...>*) {
    std::size_t index = 0;
    static_cast<void>(((std::is_same_v<T, All> || (++index, false)) || ...));
    return index;
  }(static_cast<Variant*>(nullptr));
  // Gives a value that is nil its content, in place.
  template <class T, class... Args>
  T& Become(Args&&... arguments) {
    ::new (&variant_) Variant(std::in_place_type<T>, std::forward<Args>(arguments)...);
    return *If<T>();
  }

 private:
  void Destroy() noexcept;

  // In a union, so that destroying a number costs one comparison.
  union {
    Variant variant_;
  };
};

// Such as "20ms", and "2027-01-09T04:30:00.25Z".
std::string ToString(AnyDuration duration);
std::string ToString(AnyTime time);

// A short form for messages: long text is cut, and a collection shows only its size.
std::string ToString(const Value& value);
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace objwire
