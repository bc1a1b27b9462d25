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

// Gives the streams among `references` the call's patience, and its selector for their errors.
void IntroduceStreams(const Call& call, std::span<const Ref> references);

// For a call that has ended. Its future may live on, and must not keep a writer waiting for a
// reader that will never come.
void ReleaseStreams(Call& call);

}  // namespace objwire::calls
