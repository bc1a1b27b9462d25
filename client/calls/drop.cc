#include "objwire/client/calls/drop.h"

#include "objwire/client/calls/route.h"

namespace objwire::calls {

void DropNonNil(Ref ref) {
  io::Scheduler* const scheduler = io::Thread::Current().doing_io_for;
  // No proxy's destructor runs the program's code, as each Drops what it holds.
  if (scheduler == nullptr || RouteOf(ref) != nullptr) return;
  internal::Object* const object = ref.Leak();
  if (!ReleaseIfShared(object)) scheduler->DropOnWorker(Ref::Adopt(object));
}

}  // namespace objwire::calls
