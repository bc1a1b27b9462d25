// Calls that wait in a route until it knows where they go.
#pragma once

#include <vector>

#include "objwire/client/calls/route.h"

namespace objwire::calls {

// Not thread-safe: its route guards it.
class HeldCalls {
 public:
  const std::vector<CallPtr>& calls() const { return calls_; }
  bool empty() const { return calls_.empty(); }
  bool full() const { return calls_.size() >= kWindowCalls || bytes_ >= kWindowBytes; }

  void Add(CallPtr call) {
    bytes_ += call->arguments().size();
    calls_.push_back(std::move(call));
  }

  std::vector<CallPtr> TakeAll() {
    bytes_ = 0;
    return std::exchange(calls_, {});
  }

  template <class Predicate>
  std::vector<CallPtr> TakeIf(Predicate wanted) {
    std::vector<CallPtr> taken;
    for (CallPtr& call : TakeAll())
      wanted(call) ? taken.push_back(std::move(call)) : Add(std::move(call));
    return taken;
  }

 private:
  std::vector<CallPtr> calls_;
  std::size_t bytes_ = 0;
};

}  // namespace objwire::calls
