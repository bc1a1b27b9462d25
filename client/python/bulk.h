// Arrays and streams between Python and the library. All of it needs the GIL.
#pragma once

#include "objwire/client/python/convert.h"

namespace objwire::python {

// What an ndarray or a memoryview from the library looks at.
struct ArrayMemory {
  AnyArray array;
  bool writable = false;
  bool in_place = false;  // The program has asked for it, to fill and then send.
};

// What a Python stream holds.
struct StreamReader {
  Stream<Value> stream;
};

void BindArrays(py::module_& module);
void BindStreams(py::module_& module);

}  // namespace objwire::python
