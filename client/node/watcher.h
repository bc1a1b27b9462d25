// The subscriber's end of a watch.
#pragma once

#include <functional>
#include <mutex>

#include "objwire/client/calls/context.h"
#include "objwire/client/update.h"

namespace objwire::nodes {

Handle WatchObject(calls::Context& context, const Ref& object, std::string key,
                   std::function<void(const Update&)> callback);
Handle WatchTopics(calls::Context& context, const Ref& broker, std::string pattern,
                   std::function<void(const Update&)> callback);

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
    if (forks_ != io::ForkCount()) return;
    const std::lock_guard lock(mutex_);
    revoked_ = true;
  }

 private:
  const std::function<void(Args...)> function_;
  const std::uint32_t forks_ = io::ForkCount();
  std::recursive_mutex mutex_;
  bool revoked_ = false;
};

}  // namespace objwire::nodes
