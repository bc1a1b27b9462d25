// Stands for whichever object has a name now.
#pragma once

#include <functional>

#include "objwire/client/calls/held_calls.h"

namespace objwire::calls {

// When its target goes it holds calls, resolves the name again, and sends them on in order. It
// takes back calls that did not run, and offers those that may have to the new target as retries.
class NamedRoute final : public Route {
 public:
  // `resolve` may block, and throws if there is no target. `target` may be nil.
  static Ref Make(Context& context, std::string name, std::function<Ref()> resolve, Ref target) {
    return MakeProxy<NamedRoute>("NamedProxy", context, std::move(name), std::move(resolve),
                                 std::move(target));
  }
  NamedRoute(Context& context, std::string name, std::function<Ref()> resolve, Ref target)
      : context_(context.shared_from_this()),
        name_(std::move(name)),
        resolve_(std::move(resolve)),
        target_(std::move(target)),
        bound_(static_cast<bool>(target_)) {}
  ~NamedRoute() override;

  bool Start(CallPtr call, Room room) override;
  bool Retry(Call& call, const Error& error) override;
  Context& context() const override { return *context_; }
  std::string Name() const override { return name_; }
  Ref Current() const override;

  // The result of a fresh lookup, which later calls will follow.
  void Offer(Ref target);

 private:
  // Needs the lock, and releases it. With `now`, resolves on this thread if nobody else is doing
  // so.
  void Hold(CallPtr call, std::unique_lock<internal::SpinLock>& lock, bool now);
  void RebindSoon();
  void Rebind();

  const std::shared_ptr<Context> context_;
  const std::string name_;
  const std::function<Ref()> resolve_;

  mutable internal::SpinLock lock_;
  Ref target_;
  bool bound_;  // Calls may go straight to `target_`.
  bool rebinding_ = false;
  bool refused_ = false;  // A call has come back since the name was last resolved.
  std::uint64_t last_sequence_ = 0;
  HeldCalls held_;
};

}  // namespace objwire::calls
