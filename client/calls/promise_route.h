// Stands for the object that an unanswered call will return.
#pragma once

#include "objwire/client/calls/held_calls.h"

namespace objwire::calls {

// It holds its calls until it knows where they go: after the first call on its connection, or to
// that call's result. It keeps to that path for good, so they stay in order.
class PromiseRoute final : public Route {
 public:
  static Ref Make(Context& context) { return MakeProxy<PromiseRoute>("PromiseProxy", context); }
  explicit PromiseRoute(Context& context) : context_(context.shared_from_this()) {}
  ~PromiseRoute() override;

  bool Start(CallPtr call, Room room) override;
  Context& context() const override { return *context_; }
  std::string Name() const override { return "the result of an earlier call"; }
  Ref Current() const override;

  // The first call was sent to `peer`, and `remote` stands for its result there.
  void Bind(Ref remote, const Peer& peer);
  // Before the first call is tried again. False if that is unsafe, as calls depend on this attempt.
  bool Unbind();

  // Returns false if pipelined calls could now be overtaken by calls made straight to `result`.
  bool Resolve(const Ref& result);
  void Break(const Error& error);

 private:
  // Has what is held sent on. Releases `lock`, which is on `lock_`.
  void Open(Ref target, std::unique_lock<internal::SpinLock>& lock);
  void Drain();

  const std::shared_ptr<Context> context_;
  mutable internal::SpinLock lock_;
  HeldCalls held_;
  Ref target_;
  Ref result_;
  const Peer* peer_ = nullptr;
  bool draining_ = false;
  bool used_ = false;
};

}  // namespace objwire::calls
