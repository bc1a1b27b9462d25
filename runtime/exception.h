// Gets back an exception that a remote method threw. Declare it with OBJWIRE_EXCEPTION on both
// sides, and name it where you call:
//
//   try {
//     objwire::Expecting<Overheat>([&] { laser.Send<void, "fire">(); });
//   } catch (const Overheat& hot) { ... }
//
// A peer can never make this process throw a type that its caller has not named.
#pragma once

#include "objwire/runtime/type_of.h"

namespace objwire {

// What the method threw, if that was declared under E's name and its fields fit E.
template <class E>
std::optional<E> ExceptionOf(const Error& error) {
  static_assert(internal::KindOf<E>() == Kind::kStruct,
                "objwire: declare this exception with OBJWIRE_EXCEPTION");
  std::optional<E> exception(std::in_place);
  if (!internal::UnboxException(error, TypeOf<E>(), std::addressof(*exception))) exception.reset();
  return exception;
}

// Returns `body()`. An Error that stands for one of the exceptions E is thrown as that instead.
template <class... E, class Body>
decltype(auto) Expecting(Body&& body) {
  if constexpr (sizeof...(E) == 0) {
    return body();
  } else {
    try {
      return body();
    } catch (const Error& error) {
      const auto rethrow = [](auto exception) {
        if (exception) throw *std::move(exception);
      };
      (rethrow(ExceptionOf<E>(error)), ...);
      throw;
    }
  }
}

}  // namespace objwire
