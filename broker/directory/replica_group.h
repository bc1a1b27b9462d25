// Shares the calls to one name among its owners.
#pragma once

#include <random>
#include <vector>

#include "objwire/client/calls/route.h"

namespace objwire::broker {

// Each call goes to the live member with the fewest unanswered calls. Members that tie take turns,
// in an order that is shuffled after each round, so that no pattern of calls can starve one. A call
// that did not run, or is idempotent, moves to another member when its own is lost. A far member
// counts as having a few more calls than it has, so near ones are preferred until they fall behind.
// Thread-safe.
class ReplicaGroup final : public calls::Route {
 public:
  static Ref Make(calls::NodeContext& context, std::string name) {
    return MakeProxy<ReplicaGroup>("ReplicaProxy", context, std::move(name));
  }
  ReplicaGroup(calls::NodeContext& context, std::string name)
      : context_(context.shared_from_this()), name_(std::move(name)) {}

  // A far member is another broker's group.
  enum class Distance : bool { kNear, kFar };

  // Members are plain proxies, or objects of this process.
  void Add(Ref member, Distance distance);
  bool HasLiveMember();
  void Remove(const Ref& member);

  bool Start(calls::CallPtr call, calls::WhenFull when_full) override;
  bool Retry(calls::Call& call, const Error& error) override;
  calls::NodeContext& node() const override { return *context_; }
  std::string Name() const override { return name_; }

 private:
  // Nil if none is live.
  Ref Pick(const calls::Call& call);

  const std::shared_ptr<calls::NodeContext> context_;
  const std::string name_;
  io::SpinLock lock_;
  std::vector<std::pair<Ref, Distance>> members_ OBJWIRE_GUARDED_BY(lock_);
  std::size_t next_ OBJWIRE_GUARDED_BY(lock_) = 0;  // Whose turn it is, in a tie.
  std::minstd_rand random_ OBJWIRE_GUARDED_BY(lock_){io::RandomSecret()};
};

}  // namespace objwire::broker
