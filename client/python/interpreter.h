// The GIL, as the library's threads and an interpreter that is ending need it handled.
//
// Python ends any thread that wants the GIL after it has begun to finalize, by unwinding its stack.
// That would abort the process in C++ frames, so such a thread is parked for good instead.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <optional>

#include "objwire/runtime/error.h"

namespace objwire::python {

namespace py = pybind11;

void Reacquire(PyThreadState* state);

// Runs `body` with the GIL released.
template <class Body>
auto WithoutGil(Body body) {
  PyThreadState* const state = PyEval_SaveThread();
  auto result = Try(body);
  Reacquire(state);
  return std::move(result).value();
}

// Holds the GIL, on any thread. Throws kGone once the interpreter is ending.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil();

 private:
  PyGILState_STATE state_;
};

// From now on no Gil is given. Call it from atexit.
void CloseInterpreter();

// With the GIL. Python code is run only through these two. The first throws py::error_already_set.
py::object CallPython(py::handle function, const py::tuple& arguments);
void ReportUnraisable(py::error_already_set& raised, py::handle source);

// A reference that any thread may copy and drop.
using Shared = std::shared_ptr<PyObject>;
Shared Share(py::object object);

}  // namespace objwire::python
