// Runs code around one selector of one object or class, until the handle goes.
//
//   auto trace = objwire::Interpose(scope, "read:", objwire::When::kBefore,
//                                   [](objwire::Invocation& call) { std::cout << call.argument(0);
//                                   });
#pragma once

#include <functional>

#include "objwire/runtime/class.h"
#include "objwire/runtime/invocation.h"

namespace objwire {

enum class When : std::uint8_t {
  kBefore,   // May change the arguments, or throw to stop the call.
  kAfter,    // Runs when the method has answered, and may change the result; not if it failed.
  kInstead,  // The method runs only if the hook calls Proceed().
};

// The newest interposer is outermost, and an object's come before its class's. They stay when the
// method is replaced, and may be removed in any order. A send that has begun may still run a hook
// after its handle has gone. The handle does not keep the object alive.
Handle Interpose(const Ref& object, Selector selector, When when,
                 std::function<void(Invocation&)> hook);

// For every instance of `cls`, and of subclasses as far as they inherit the method or send to
// super.
Handle Interpose(Class cls, Selector selector, When when, std::function<void(Invocation&)> hook);

}  // namespace objwire
