// The classes that dispatch.cc sends to, compiled apart so that it cannot see their methods.
#pragma once

#include <array>

#include "objwire/runtime/runtime.h"

namespace objwire::bench {

inline constexpr int kShapes = 64;
inline constexpr int kOperations = 16;

// All but the shapes answer `add:to:`.
struct Receivers {
  Ref inlined;         // Its method was given as a template argument.
  Ref member_pointer;  // As an ordinary argument.
  Ref closure;
  Ref derived;  // Sends to super.
  Ref target_forwarder;
  Ref invocation_forwarder;
  std::array<Ref, 8> ring;
  std::array<Ref, kShapes> shapes;  // Each answers `op0:to:` to `op15:to:`, with a body of its own.
};

Receivers MakeReceivers();

}  // namespace objwire::bench
