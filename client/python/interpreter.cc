#include "objwire/client/python/interpreter.h"

#include <cxxabi.h>
#include <unistd.h>

#include <atomic>

namespace objwire::python {
namespace {

std::atomic<bool> closed = false;

template <class Body>
auto OrPark(Body body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

}  // namespace

void Reacquire(PyThreadState* state) {
  OrPark([state] { PyEval_RestoreThread(state); });
}

Gil::Gil() {
  if (closed) throw Error(Code::kGone, "the object is gone; its Python interpreter is ending");
  state_ = OrPark(PyGILState_Ensure);
}

Gil::~Gil() { PyGILState_Release(state_); }

void CloseInterpreter() { closed = true; }

py::object CallPython(py::handle function, const py::tuple& arguments) {
  PyObject* const result =
      OrPark([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

Shared Share(py::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            static_cast<void>(Try([held] {
              const Gil gil;
              OrPark([held] { Py_DECREF(held); });
            }));
          }};
}

}  // namespace objwire::python
