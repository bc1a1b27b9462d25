#include "objwire/client/python/interpreter.h"

#include <unistd.h>

#include <atomic>

namespace objwire::python {
namespace {

std::atomic<bool> closed = false;

// `body` calls only Python's C API, so nothing but the end of its thread can unwind it. A
// destructor sees to that, as catching it would end the process if an exception is being handled
// already.
template <class Body>
auto OrPark(Body body) {
  struct Parker {
    ~Parker() {
      while (!returned) pause();
    }
    bool returned = false;
  } parker;
  const auto result = body();
  parker.returned = true;
  return result;
}

}  // namespace

void Reacquire(PyThreadState* state) {
  OrPark([state] { return PyEval_RestoreThread(state), 0; });
}

Gil::Gil() {
  if (closed) throw Error(Code::kGone, "the object is gone; its Python interpreter is ending");
  state_ = OrPark(PyGILState_Ensure);
}

Gil::~Gil() {
  OrPark([this] { return PyGILState_Release(state_), 0; });
}

void CloseInterpreter() { closed = true; }

py::object CallPython(py::handle function, const py::tuple& arguments) {
  PyObject* const result =
      OrPark([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void ReportUnraisable(py::error_already_set& raised, py::handle source) {
  raised.restore();
  OrPark([source] { return PyErr_WriteUnraisable(source.ptr()), 0; });
}

Shared Share(py::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            static_cast<void>(Try([held] {
              const Gil gil;
              OrPark([held] { return Py_DecRef(held), 0; });
            }));
          }};
}

}  // namespace objwire::python
