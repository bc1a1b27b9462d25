#include "objwire/runtime/call_scope.h"

#include <algorithm>

namespace objwire {

constinit thread_local CallScope* CallScope::current_ = nullptr;

CallScope::CallScope(const CallOptions& options) : CallScope(activity(), Deadline()) {
  if (options.timeout) deadline_ = std::min(deadline_, Clock::now() + options.timeout->duration());
  stop_ = options.stop.stop_possible() || outer_ == nullptr ? options.stop : outer_->stop_;
}

std::stop_token CallScope::StopToken() {
  if (current_ == nullptr) return {};
  if (current_->stop_.stop_possible() || current_->activity_ == nullptr) return current_->stop_;
  return current_->activity_->StopToken();
}

}  // namespace objwire
