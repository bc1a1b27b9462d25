// Turns a type that cannot travel into one compile error, which says where it is and what to do.
#pragma once

#include <string_view>

#include "objwire/runtime/internal/kinds.h"

namespace objwire::internal {

// Text that is put together at compile time. What does not fit is cut.
class Diagnosis {
 public:
  constexpr Diagnosis() = default;
  constexpr Diagnosis(const char* text) { *this = *this + text; }

  constexpr Diagnosis operator+(std::string_view more) const {
    Diagnosis sum = *this;
    for (const char letter : more.substr(0, sizeof text_ - size_)) sum.text_[sum.size_++] = letter;
    return sum;
  }
  constexpr Diagnosis operator+(std::size_t number) const {
    return (number < 10 ? *this : *this + number / 10) +
           std::string_view("0123456789").substr(number % 10, 1);
  }
  constexpr const char* data() const { return text_; }
  constexpr std::size_t size() const { return size_; }
  constexpr operator std::string_view() const { return {text_, size_}; }

 private:
  char text_[700]{};
  std::size_t size_ = 0;
};

template <class T>
constexpr auto NameOf() {
  constexpr std::size_t kLongest = 120;
  std::string_view name = __PRETTY_FUNCTION__;  // It ends with "T = NAME]".
  name.remove_prefix(name.find("T = ") + 4);
  name.remove_suffix(1);
  return Diagnosis() + name.substr(0, kLongest) + (name.size() > kLongest ? "..." : "");
}

template <class T>
constexpr const char* AdviceFor() {
  if constexpr (std::is_pointer_v<T>)
    return "a pointer says neither how many it points to nor who owns them; use a value, "
           "std::span, std::optional, or std::shared_ptr for an object";
  else if constexpr (requires { typename T::deleter_type; })
    return "a unique_ptr can only be a method's whole result; use std::shared_ptr here";
  else if constexpr (requires(const T& json) { json.is_discarded(); })
    return "include <objwire/json.h>";
  else if constexpr (requires { typename T::PlainObject; })
    return "include <objwire/eigen.h>, and use a plain Matrix or Array, or a Ref to a const one";
  else if constexpr (kIs<T, std::chrono::time_point>)
    return "only system_clock means the same in another process; use that, or a duration";
  else if constexpr (kIs<T, std::function>)
    return "a callback's parameters and result must travel, by value or const reference";
  else if constexpr (Transient<T> || std::is_same_v<T, std::string_view>)
    return "a view, or a type with no default constructor, can only be a whole parameter or "
           "result; use a type that owns its data";
  else if constexpr (Converted<T>)
    return "its objwire::Conversion needs a FromWire that takes what ToWire returns";
  else if constexpr (std::is_arithmetic_v<T>)
    return "the widest numbers are double and 64-bit integers";
  else if constexpr (std::is_polymorphic_v<T> || !std::is_copy_constructible_v<T>)
    return "Define its class and pass a std::shared_ptr, which travels by reference";
  else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>)
    return "declare its fields with OBJWIRE_STRUCT, before this use";
  else
    return "specialize objwire::Conversion for it, or declare its public fields with "
           "OBJWIRE_STRUCT";
}

// For the innermost type that is at fault.
template <class T>
constexpr Diagnosis WhyNot(bool is_part = false) {
  if constexpr (AllTravel(PartsOf<T>())) {
    return (is_part ? Diagnosis(" because of ") + NameOf<T>() : Diagnosis()) + ": " +
           AdviceFor<T>();
  } else {
    return []<class... Part>(TypeList<Part...>) {
      Diagnosis why;
      static_cast<void>(((!Travels<Part>() && (why = WhyNot<Part>(true), true)) || ...));
      return why;
    }(PartsOf<T>());
  }
}

// Such as "objwire: parameter 2, of type Foo, cannot travel: ...". `Plain` is what is at fault.
template <class Declared, class Plain = Declared>
constexpr Diagnosis CannotTravel(std::string_view place) {
  return Diagnosis("objwire: ") + place + ", of type " + NameOf<Declared>() + ", cannot travel" +
         WhyNot<Plain>();
}

// Both compilers take a computed message in any mode.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <class Reason>
struct Refused {
  static_assert(false, Reason::Why());
};
#pragma GCC diagnostic pop

template <SelectorLiteral Place, class T>
struct TypeCannotTravel {
  static constexpr Diagnosis Why() { return CannotTravel<T>(Place.text); }
};

// False, with a compile error, if T cannot travel. Skip what would give further errors then.
template <SelectorLiteral Place, class T>
constexpr auto Require() {
  if constexpr (!Travels<T>()) static_cast<void>(Refused<TypeCannotTravel<Place, T>>());
  return std::bool_constant<Travels<T>()>();
}

template <SelectorLiteral Name, class T>
struct FieldCannotTravel {
  static constexpr Diagnosis Why() { return CannotTravel<T>(Diagnosis("the field ") + Name.text); }
};

template <SelectorLiteral Name, class Struct>
struct NoSuchField {
  static constexpr Diagnosis Why() {
    return Diagnosis("objwire: ") + Name.text + " is no public data member of " + NameOf<Struct>() +
           ", or is a bit-field or a reference; for those, specialize objwire::Conversion";
  }
};

}  // namespace objwire::internal
