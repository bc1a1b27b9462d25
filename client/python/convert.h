// Values and errors between Python and the library. All of it needs the GIL.
#pragma once

#include "objwire/client/python/interpreter.h"
#include "objwire/objwire.h"

namespace objwire::python {

// What a Python proxy holds; nil once it has been closed.
struct Reference {
  // Throws kGone if it has been.
  const Ref& get() const;

  Ref object;
};

// The parts that are written in Python; see objwire/__init__.py.
struct Hooks {
  py::object wrap;        // A Reference into a proxy.
  py::object lower;       // Any other object into one that converts.
  py::object make_error;  // The parts of an Error into an exception.
  py::object split_error;
  py::object view;         // An ArrayMemory into an ndarray.
  py::object wrap_stream;  // A StreamReader into an iterator.
  py::object make_time;    // Nanoseconds into a timedelta or a datetime.
};
Hooks& hooks();

// Where `type` has an enum with names, an IntEnum goes by its name instead of its number.
Value ToValue(py::handle object, const Type* type = nullptr);
py::object ToPython(const Value& value);

py::object ToException(const Error& error);
Error ToError(const py::error_already_set& raised);

}  // namespace objwire::python
