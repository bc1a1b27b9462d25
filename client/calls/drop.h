// Letting go of references where the thread may be doing I/O. The last reference to a local object
// then goes to a worker, so that no destructor of the program's runs on the I/O thread.
#pragma once

#include <span>

#include "objwire/runtime/ref.h"

namespace objwire::calls {

void DropNonNil(Ref ref);

[[gnu::always_inline]] inline void Drop(Ref ref) {
  if (ref) DropNonNil(std::move(ref));
}

// Leaves each of them nil.
inline void Drop(std::span<Ref> refs) {
  for (Ref& ref : refs) Drop(std::move(ref));
}

}  // namespace objwire::calls
