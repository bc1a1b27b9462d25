// Reading and watching a property while its object is busy with a long method.
//
// Such a call waits for its turn like any other. If that has not come after a short time, it leaves
// the queue, and makes do with the value that was last published.
#pragma once

#include "objwire/client/calls/call.h"

namespace objwire::calls {

// An object's small data members, as they were when the running method began.
struct Snapshot {
  const internal::Object* object = nullptr;
  std::uint64_t serial = 0;  // As LastPublishedSerial was then.
  Value members;             // A map from their properties' names.
};

// In the object's turn. Null if it has no such members.
std::shared_ptr<const Snapshot> TakeSnapshot(const Ref& object);

// The newer of what the object has published and what its snapshot has, as a promise that is done;
// or null. It runs none of the program's code.
internal::PromisePtr LastPublishedValue(const Ref& object, std::string_view property);

// Whether `call`, which is built in, may leave the queue.
bool MayPass(const Call& call);
// For one that may, and has just been queued.
void PassIfKeptWaiting(CallPtr call, const Ref& object);

}  // namespace objwire::calls
