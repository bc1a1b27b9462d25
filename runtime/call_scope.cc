#include "objwire/runtime/call_scope.h"

#include <algorithm>

namespace objwire {

constinit const Clock::time_point* internal::fake_time = nullptr;

constinit thread_local CallScope* CallScope::current_ = nullptr;
constinit const internal::CallContext CallScope::kOutsideAnyScope{};

CallScope::CallScope(const CallOptions& options) : CallScope(served(), context()) {
  if (options.timeout)
    context_.deadline = std::min(Deadline(), internal::Now() + options.timeout->duration());
  if (options.stop.stop_possible()) context_.stop = options.stop;
}

std::stop_token CallScope::StopToken() {
  if (context().stop) return *context().stop;
  return served() != nullptr ? served()->StopToken() : std::stop_token();
}

}  // namespace objwire
