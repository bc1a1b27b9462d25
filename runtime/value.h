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
#include "objwire/runtime/ref.h"
#include "objwire/runtime/text.h"

namespace objwire {

using Bytes = std::vector<std::uint8_t>;

// A stream whose items have no static type. `value.As<Stream<Value>>()` reads it.
struct AnyStream {
  Ref source;
  friend bool operator==(const AnyStream&, const AnyStream&) = default;
};

// Typed data boxes as follows: a struct is a Map from its field names, a tuple is a List, an enum
// or a selector is its name, a duration or time point is nanoseconds, an empty optional is nil, a
// protobuf message is its Bytes, and a callback is an object that answers `call`. An array stays
// an array.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::vector<std::pair<Value, Value>>;  // Keeps the order of insertion.
  // An integer is a uint64_t only above the range of int64_t, and a Ref is never nil.
  using Variant = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double,
                               std::string, Bytes, List, Map, Ref, AnyArray, AnyStream>;

  Value();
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

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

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

 private:
  Variant variant_;
};

// A short form for messages: long text is cut, and a collection shows only its size.
std::string ToString(const Value& value);
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace objwire
