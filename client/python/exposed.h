// Python objects that other processes can call. All of it needs the GIL.
#pragma once

#include "objwire/client/python/convert.h"

namespace objwire::python {

// `description` is the dict that objwire/_exposing.py makes of a Python class.
Class DefinePythonClass(const py::dict& description);

// The one object of `cls` that stands for `object` while anything holds it.
Ref Expose(py::handle object, Class cls, const py::object& loop);
// The last event loop that it was exposed with, or None.
py::object LoopOf(py::handle object);
// For a callable: it answers `call`, with any arguments.
Ref ExposeCallback(py::handle function);

// Both give nil if there is none.
Ref FindExposed(py::handle object);
py::object ExposedBy(const Ref& ref);

}  // namespace objwire::python
