#include "objwire/broker/directory/replica_group.h"

#include <algorithm>

namespace objwire::broker {

void ReplicaGroup::Add(Ref member, Distance distance) {
  const io::Lock lock(lock_);
  members_.emplace_back(std::move(member), distance);
}

void ReplicaGroup::Remove(const Ref& member) {
  const io::Lock lock(lock_);
  std::erase_if(members_, [&member](const auto& one) { return one.first == member; });
}

bool ReplicaGroup::HasLiveMember() {
  const io::Lock lock(lock_);
  return std::ranges::any_of(members_, [](const auto& one) { return !calls::IsGone(one.first); });
}

Ref ReplicaGroup::Pick(const calls::Call& call) {
  constexpr std::size_t kFarHandicap = 4;
  const io::Lock lock(lock_);
  std::size_t best = 0;
  std::size_t least = SIZE_MAX;
  for (std::size_t step = 0; step < members_.size(); ++step) {
    const std::size_t index = (next_ + step) % members_.size();
    const auto& [member, distance] = members_[index];
    const calls::Route* route = calls::RouteOf(member);
    const std::size_t load =
        (route != nullptr ? route->Load() : 0) + (distance == Distance::kFar ? kFarHandicap : 0);
    if ((route == nullptr || !route->gone()) && load < least)
      std::tie(best, least) = std::pair(index, load);
  }
  if (least == SIZE_MAX) return nullptr;
  Ref member = members_[best].first;
  // A description is asked for in order to make a call, which should reach the same member.
  if (call.message().name() == "objwire.describe") return member;
  const bool round_over = best < next_ || best + 1 == members_.size();
  next_ = round_over ? 0 : best + 1;
  if (round_over) std::ranges::shuffle(members_, random_);
  return member;
}

bool ReplicaGroup::Start(calls::CallPtr call, calls::WhenFull when_full) {
  if (call->message().is_watch()) {
    call->Reject(Error(
        Code::kMisuse,
        name_ +
            " has replicas, and a watch would hear only one of them; have them emit on a topic"));
    return true;
  }
  Ref member = Pick(*call);
  if (!member) {
    call->Reject(Error(Code::kGone, "the object is gone; no replica of " + name_ + " is left"));
    return true;
  }
  Supervise(*call);
  return Dispatch(std::move(member), std::move(call), when_full);
}

bool ReplicaGroup::Retry(calls::Call& call, const Error& error) {
  Ref member = Pick(call);
  return member && PrepareRetry(call, error) && Dispatch(std::move(member), calls::CallPtr(&call));
}

}  // namespace objwire::broker
