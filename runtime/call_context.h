// What a remote call carries besides its selector and arguments.
#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string_view>

#include "objwire/runtime/clock.h"

namespace objwire::internal {

enum class CallMode : std::uint8_t {
  kBlocking,  // A thread of this process waits in the send.
  kAsync,
  kOneway,  // Nobody waits, and the call outlives its sender.
};

// Blocking calls that wait for each other. A call may re-enter an object whose method is blocked in
// the same chain.
struct Chain {
  std::uint64_t secret = 0;  // As on the wire, where 0 means that the call is in no chain.
  std::uint32_t depth = 0;   // How many calls are waiting for this one.
};

// A value. Each call has one; a method's CallScope copies its call's, an inner scope copies the
// outer one's, and a new call starts from its scope's.
struct CallContext {
  CallMode mode = CallMode::kBlocking;
  std::optional<Clock::time_point> deadline{};
  // The verified identity that sent the call, or none for this process. The text belongs to the
  // call, so whatever outlives the method must copy it.
  std::optional<std::string_view> caller{};
  Chain chain{};
  // With none, it is the served call's own token, which is made only when it is asked for.
  std::optional<std::stop_token> stop{};
};

}  // namespace objwire::internal
