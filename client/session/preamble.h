// What a peer sends ahead of the Call or Answer that needs it: Bind and Guarded frames.
#pragma once

#include "objwire/client/calls/call.h"
#include "objwire/client/session/bindings.h"
#include "objwire/proto/frame.h"

namespace objwire::session {

// For its session's I/O thread. Whatever takes a peer's input throws kProtocolError.
class Preamble {
 public:
  void AddBinding(std::string_view bind_frame) { bindings_.Add(bind_frame); }
  // `limit` is on the size of a message.
  void AddGuard(wire::Guarded guard, std::size_t limit);

  // The call that `frame` describes, but for its references and what came in parts. Its time began
  // at `now`.
  calls::CallPtr MakeCall(const proto::CallFrame& frame, calls::NodeContext& node,
                          calls::Connection& origin, Clock::time_point now);
  // Gives the guards that have come to `references`.
  void RestoreGuards(calls::Membrane& membrane, std::span<Ref> references) {
    if (!guards_.empty()) membrane.Entering(references, std::exchange(guards_, {}));
  }

  std::size_t held_bytes() const { return bindings_.memory(); }

 private:
  ReceivedBindings bindings_;
  std::vector<wire::Guarded> guards_;
};

}  // namespace objwire::session
