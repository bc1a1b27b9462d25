// Stands for whichever object has a name now.
#pragma once

#include <functional>

#include "objwire/client/calls/held_calls.h"

namespace objwire::calls {

// When its target goes it holds new calls, and sends a barrier after the earlier ones, so that all
// that the old target refuses are back. Then it resolves the name again, and sends them all on in
// their first order. A call that may have run is offered to the new target as a retry.
class NamedRoute final : public Route {
 public:
  // `resolve` may block, and throws if there is no target. `target` may be nil.
  static Ref Make(NodeContext& node, std::string name, std::function<Ref()> resolve, Ref target);
  NamedRoute(NodeContext& node, std::string name, std::function<Ref()> resolve, Ref target)
      : node_(node.shared_from_this()),
        name_(std::move(name)),
        resolve_(std::move(resolve)),
        target_(std::move(target)),
        bound_(static_cast<bool>(target_)) {}
  ~NamedRoute() override;

  bool Start(CallPtr call, WhenFull when_full) override;
  bool Retry(Call& call, const Error& error) override;
  NodeContext& node() const override { return *node_; }
  std::string Name() const override { return name_; }
  Ref Current() const override;

  // The result of a fresh lookup, which later calls will follow.
  void Offer(Ref target);

 private:
  // Returns true if the caller must see to it that Rebind is called.
  bool Hold(CallPtr call) OBJWIRE_REQUIRES(lock_);
  // Returns the old target, to be dropped outside the lock.
  Ref Retarget(Ref target) OBJWIRE_REQUIRES(lock_);
  void RebindSoon();
  // It blocks. One thread at a time does this.
  void Rebind() OBJWIRE_EXCLUDES(lock_);

  const std::shared_ptr<NodeContext> node_;
  const std::string name_;
  const std::function<Ref()> resolve_;

  mutable io::SpinLock lock_;
  Ref target_ OBJWIRE_GUARDED_BY(lock_);
  bool bound_ OBJWIRE_GUARDED_BY(lock_);  // Calls may go straight to `target_`.
  bool rebinding_ OBJWIRE_GUARDED_BY(lock_) = false;
  // A call has come back since the name was last resolved.
  bool refused_ OBJWIRE_GUARDED_BY(lock_) = false;
  std::uint32_t targets_ OBJWIRE_GUARDED_BY(lock_) = 0;  // How often `target_` has changed.
  std::uint64_t last_sequence_ OBJWIRE_GUARDED_BY(lock_) = 0;
  HeldCalls held_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::calls
