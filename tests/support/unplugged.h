// A session with no socket, thread or real clock, for a test to drive.
#pragma once

#include <optional>

#include "objwire/client/session/session.h"

namespace objwire::testing {

class Unplugged final : public session::Session {
 public:
  using Session::Session;
  std::optional<Error> end;

 private:
  void WantWrite(Urgency /*urgency*/, std::size_t /*bytes*/) override {}
  void WantTimer() override {}
  void OnEnd(const Error& reason) override { end = reason; }
};

}  // namespace objwire::testing
