// Shares the calls to one name among its owners.
#pragma once

#include <vector>

#include "objwire/client/calls/route.h"

namespace objwire::broker {

// Each call goes to the live member with the fewest unanswered calls, and ties rotate. A call that
// did not run, or is idempotent, moves to another member when its own is lost.
class ReplicaGroup final : public calls::Route {
 public:
  static Ref Make(calls::Context& context, std::string name) {
    return MakeProxy<ReplicaGroup>("ReplicaProxy", context, std::move(name));
  }
  ReplicaGroup(calls::Context& context, std::string name)
      : context_(context.shared_from_this()), name_(std::move(name)) {}

  // Members are plain proxies.
  void Add(Ref member);
  void Remove(const Ref& member);

  bool Start(calls::CallPtr call, calls::Room room) override;
  bool Retry(calls::Call& call, const Error& error) override;
  calls::Context& context() const override { return *context_; }
  std::string Name() const override { return name_; }

 private:
  // Nil if none is live.
  Ref Pick();

  const std::shared_ptr<calls::Context> context_;
  const std::string name_;
  internal::SpinLock lock_;
  std::vector<Ref> members_;
  std::size_t next_ = 0;
};

}  // namespace objwire::broker
