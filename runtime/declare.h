// How a program tells objwire about its own types. docs/types.md has examples of each.
#pragma once

#include "objwire/runtime/internal/field_list.h"

// These four stand in the type's own namespace, and list its members:
//
//   struct Reading { int channel; double volts; };
//   OBJWIRE_STRUCT(Reading, channel, volts)
//
// Put a name that has commas in parentheses. For a class template, write its head before the macro:
//
//   template <class T, int N> OBJWIRE_STRUCT((Vector<T, N>), items)
#define OBJWIRE_STRUCT(Name, ...) OBJWIRE_DESCRIBE_(Name, , OBJWIRE_FIELD_, __VA_ARGS__)
#define OBJWIRE_ENUM(Name, ...) OBJWIRE_DESCRIBE_(Name, , OBJWIRE_ENUMERATOR_, __VA_ARGS__)
// An enum whose enumerators are bits, which combine.
#define OBJWIRE_FLAGS(Name, ...) \
  OBJWIRE_DESCRIBE_(Name, type.is_flags = true;, OBJWIRE_ENUMERATOR_, __VA_ARGS__)
// A struct that methods throw. Its fields reach the caller; see exception.h.
#define OBJWIRE_EXCEPTION(Name, ...)                                                               \
  OBJWIRE_DESCRIBE_(Name, static_cast<void>(::objwire::internal::exception_declared<ObjwireSelf>); \
                    , OBJWIRE_FIELD_, __VA_ARGS__)

// In one of those lists, a member with its earlier names: `OBJWIRE_ALIAS(velocity, "speed")`.
#define OBJWIRE_ALIAS(member, ...) (member, __VA_ARGS__)

// Declares a result that only says whether a method succeeded. Where `is_ok` is false the call
// fails with kRaised, the message and, if one is given, the application code. Each is an expression
// of `status`. It stands in the global namespace:
//
//   OBJWIRE_STATUS(leveldb::Status, status.ok(), status.ToString())
#define OBJWIRE_STATUS(Name, is_ok, ...)             \
  template <>                                        \
  struct objwire::internal::StatusTraits<Name> {     \
    static void Check(const Name& status) {          \
      if (!(is_ok)) ThrowStatus(#Name, __VA_ARGS__); \
    }                                                \
  };

namespace objwire {

// Specialize this to have a T travel as some type that objwire knows:
//
//   template <>
//   struct objwire::Conversion<Serial> {
//     static std::string ToWire(const Serial& serial) { return serial.text(); }
//     static Serial FromWire(const std::string& text) { return Serial::Parse(text); }
//   };
//
// What either throws fails that one call. Neither runs on a thread that is doing I/O. If a T refers
// into the value that it was made from, add `static constexpr bool kIsView = true;`. Such a view,
// or a T with no default constructor, can be a method's parameter or result, or an argument of a
// send, but cannot be a member of another type.
template <class T>
struct Conversion {};

namespace internal {

template <class T>
struct StatusTraits {};

[[noreturn]] void ThrowStatus(const char* type, std::string message, std::int64_t code = 0);
template <class Code>
  requires std::is_enum_v<Code>
[[noreturn]] void ThrowStatus(const char* type, std::string message, Code code) {
  ThrowStatus(type, std::move(message), static_cast<std::int64_t>(code));
}

}  // namespace internal

// Throws the Error that a method's result of this declared status type would become.
template <class T>
void ThrowIfFailed(const T& status) {
  internal::StatusTraits<T>::Check(status);
}

}  // namespace objwire
