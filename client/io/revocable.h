// How the program's callbacks are kept from running once their handle has gone.
#pragma once

#include <functional>
#include <mutex>

#include "objwire/client/io/process.h"

namespace objwire::io {

// A callback that runs on one thread at a time, and not at all once Revoke has returned.
template <class... Args>
class Revocable {
 public:
  explicit Revocable(std::function<void(Args...)> function) : function_(std::move(function)) {}

  void operator()(Args... arguments) {
    const std::lock_guard lock(mutex_);
    if (!revoked_) function_(arguments...);
  }
  void Revoke() {
    if (forks_ != ForkCount()) return;
    const std::lock_guard lock(mutex_);
    revoked_ = true;
  }

 private:
  const std::function<void(Args...)> function_;
  const std::uint32_t forks_ = ForkCount();
  std::recursive_mutex mutex_;
  bool revoked_ = false;
};

}  // namespace objwire::io
