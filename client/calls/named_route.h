// Stands for whichever object has a name now.
#pragma once

#include <functional>

#include "objwire/client/calls/held_calls.h"

namespace objwire::calls {

// Where names are found. Thread-safe, and nothing here blocks. Callbacks must not block either:
// they run on any thread, perhaps before the function returns.
class NameSource {
 public:
  using Found = std::function<void(Result<Ref>)>;

  virtual void Resolve(const std::string& name, Clock::time_point deadline, Found found) = 0;
  // Runs `notice` once, when Resolve is worth trying again. The handle withdraws it.
  virtual Handle WhenPresent(const std::string& name, std::function<void()> notice) = 0;

 protected:
  ~NameSource() = default;
};

// When its target goes it holds new calls, and sends a barrier after the earlier ones, so that all
// that the old target refuses are back. Then it resolves the name again, and sends them all on in
// their first order. A call that may have run is offered to the new target as a retry.
class NamedRoute final : public Route {
 public:
  // `target` may be nil.
  static Ref Make(NodeContext& node, std::string name, std::shared_ptr<NameSource> source,
                  Ref target);
  // A proxy for an object of this process, so that calls to that take their turn as a peer's do.
  static Ref ForObject(NodeContext& node, std::string name, Ref object) {
    return Make(node, std::move(name), nullptr, std::move(object));
  }
  NamedRoute(NodeContext& node, std::string name, std::shared_ptr<NameSource> source, Ref target)
      : node_(node.shared_from_this()),
        name_(std::move(name)),
        source_(std::move(source)),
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
  // As NameSource::WhenPresent.
  Handle WhenPresent(std::function<void()> notice);

 private:
  // Returns true if the caller must call Rebind.
  bool Hold(CallPtr call) OBJWIRE_REQUIRES(lock_);
  // Returns the old target, to be dropped outside the lock.
  Ref Retarget(Ref target) OBJWIRE_REQUIRES(lock_);

  // The steps of one attempt to find a new target. There is one attempt at a time.
  void Rebind() OBJWIRE_EXCLUDES(lock_);
  void Resolve(Clock::time_point deadline);
  void Bind(const Result<Ref>& found) OBJWIRE_EXCLUDES(lock_);
  // Fails the calls that were lost with their connection, unless rebinding `number` has ended.
  void GiveUpLostCalls(std::uint32_t number) OBJWIRE_EXCLUDES(lock_);

  const std::shared_ptr<NodeContext> node_;
  const std::string name_;
  const std::shared_ptr<NameSource> source_;  // Null if the target never changes.

  mutable io::SpinLock lock_;
  Ref target_ OBJWIRE_GUARDED_BY(lock_);
  bool bound_ OBJWIRE_GUARDED_BY(lock_);  // Calls may go straight to `target_`.
  bool rebinding_ OBJWIRE_GUARDED_BY(lock_) = false;
  // A call has come back since the name was last resolved.
  bool refused_ OBJWIRE_GUARDED_BY(lock_) = false;
  bool will_give_up_ OBJWIRE_GUARDED_BY(lock_) = false;  // GiveUpLostCalls is due.
  std::uint32_t targets_ OBJWIRE_GUARDED_BY(lock_) = 0;  // How often `target_` has changed.
  std::atomic<std::uint32_t> rebindings_{0};             // That have ended. Changed under the lock.
  std::uint64_t last_sequence_ OBJWIRE_GUARDED_BY(lock_) = 0;
  HeldCalls held_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::calls
