// An object's queue is what makes it take one remote call at a time.
#pragma once

#include "objwire/runtime/ref.h"

namespace objwire {

// Waits until no remote call is running on `object`, and keeps them out until the handle goes, so
// that the owner's own threads can use a class that is not thread-safe. Drop the handle on this
// thread. It does not wait if the thread is in the queue already.
Handle JoinQueue(const Ref& object);

// Makes `child` take its turns in the queue of `parent`, for objects that share state. Call it
// before the child is handed out; it throws kMisuse afterwards.
void ShareQueue(const Ref& child, const Ref& parent);

}  // namespace objwire
