// Stands for the object that an unanswered call will return, so that more calls can follow it at
// once. Here that call is "the first call".
#pragma once

#include <functional>

#include "objwire/client/calls/held_calls.h"

namespace objwire::calls {

// It holds its calls until it knows a path for them. That is at first the connection that the first
// call took, if it took one, and in the end the result itself. If the result does not lie over that
// connection, the calls on the old path come back into this node, and new ones could overtake them.
// So it then holds new calls, and the first call's answer, until a barrier has come back too.
class PromiseRoute final : public Route {
 public:
  static Ref Make(NodeContext& node) { return MakeProxy<PromiseRoute>("PromiseProxy", node); }
  explicit PromiseRoute(NodeContext& node) : node_(node.shared_from_this()) {}
  ~PromiseRoute() override;

  bool Start(CallPtr call, WhenFull when_full) override;
  NodeContext& node() const override { return *node_; }
  std::string Name() const override { return "the result of an earlier call"; }
  // The result, once calls can go straight to it.
  Ref Current() const override;
  Ref ForwardingTarget(Selector selector) const;

  // The first call was sent on `connection`, and `remote` stands for its result there.
  void Bind(Ref remote, const Connection& connection);
  // Before the first call is tried again. False if that is unsafe, as calls depend on this attempt.
  bool Unbind();
  // The first call has its answer. `lies_over` is the connection of a result that is a plain proxy.
  void Resolve(Ref result, const Connection* lies_over);
  void Break(const Error& error);

  // Whether it has a result that calls cannot yet go straight to.
  bool behind_barrier() const;
  // Runs `function`, which must not block, once that is over. That may be now.
  void AfterBarrier(std::function<void()> function);

  // Call it before the program gets `result`, if that is this process's own object or may yet turn
  // out to be. A local send ignores the object's queue, so this first blocks until the calls there
  // have had their turn. From then on a send to the promise is simply a send to `result`. Throws
  // kDeadline.
  void BecomeAlias(Ref result, io::Deadline deadline);

 private:
  enum class State : std::uint8_t {
    kUnanswered,   // `path_` is nil until the first call has been sent.
    kFinishing,    // There is a result, but threads are still handing calls to the old path.
    kAtBarrier,    // The barrier is on its way.
    kRedirecting,  // `path_` is the result, and what was held is being sent there.
    kSettled,
  };

  bool IsBehindBarrier() const OBJWIRE_REQUIRES(lock_) {
    return state_ != State::kUnanswered && state_ != State::kSettled;
  }
  bool PathIsOpen() const OBJWIRE_REQUIRES(lock_) {
    return path_ && state_ != State::kFinishing && state_ != State::kAtBarrier;
  }
  // A method can be given the promise of its own result, and return it.
  bool LeadsToItself() const OBJWIRE_EXCLUDES(lock_);
  // Takes every step that has become possible. It may not do so before it returns.
  void Advance() OBJWIRE_EXCLUDES(lock_);
  // False if there is none to take.
  bool TakeStep() OBJWIRE_EXCLUDES(lock_);
  void OnBarrierEnded();

  const std::shared_ptr<NodeContext> node_;
  mutable io::SpinLock lock_;
  State state_ OBJWIRE_GUARDED_BY(lock_) = State::kUnanswered;
  bool path_used_ OBJWIRE_GUARDED_BY(lock_) = false;  // Some call has taken one of its paths.
  bool needs_barrier_ OBJWIRE_GUARDED_BY(lock_) = false;
  bool sending_held_ OBJWIRE_GUARDED_BY(lock_) = false;
  std::uint32_t senders_ OBJWIRE_GUARDED_BY(lock_) = 0;  // Threads handing a call to the old path.
  std::optional<ConnectionId> connection_ OBJWIRE_GUARDED_BY(lock_);
  Ref path_ OBJWIRE_GUARDED_BY(lock_);
  Ref result_ OBJWIRE_GUARDED_BY(lock_);
  Ref alias_of_ OBJWIRE_GUARDED_BY(lock_);
  HeldCalls held_ OBJWIRE_GUARDED_BY(lock_);
  std::vector<std::function<void()>> after_barrier_ OBJWIRE_GUARDED_BY(lock_);
};

}  // namespace objwire::calls
