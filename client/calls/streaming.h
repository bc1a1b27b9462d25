// What streams mean for the call that carries them: its timeout applies to their silences.
#pragma once

#include "objwire/client/calls/call.h"

namespace objwire::calls {

// The base of the object behind a stream that this process writes.
struct StreamObject {
  // Registers it.
  static Class Definition();

  // When something of it was last sent or taken.
  std::shared_ptr<const std::atomic<Clock::time_point>> last_moved;
};

// For a new call whose arguments hold streams. It loses its deadline, and ends once they have all
// been still for as long as it had. It cannot see a stream that another process writes, so with one
// of those it is left to the reader to give up.
void TimeOutOnSilence(const CallPtr& call);

// Passes the call's patience on to the streams among `references`.
void SharePatience(const Call& call, std::span<const Ref> references);

}  // namespace objwire::calls
