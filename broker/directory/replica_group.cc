#include "objwire/broker/directory/replica_group.h"

#include <algorithm>

namespace objwire::broker {

void ReplicaGroup::Add(Ref member, Distance distance) {
  const std::lock_guard lock(lock_);
  members_.emplace_back(std::move(member), distance);
}

void ReplicaGroup::Remove(const Ref& member) {
  const std::lock_guard lock(lock_);
  std::erase_if(members_, [&member](const auto& one) { return one.first == member; });
}

bool ReplicaGroup::HasLiveMember() {
  const std::lock_guard lock(lock_);
  return std::ranges::any_of(members_, [](const auto& one) { return !calls::IsGone(one.first); });
}

Ref ReplicaGroup::Pick() {
  constexpr std::size_t kFarHandicap = 4;
  const std::lock_guard lock(lock_);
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
  next_ = best + 1;
  return members_[best].first;
}

bool ReplicaGroup::Start(calls::CallPtr call, calls::Room room) {
  Ref member = Pick();
  if (!member) {
    call->Reject(Error(Code::kGone, "the object is gone; no replica of " + name_ + " is left"));
    return true;
  }
  Supervise(*call);
  return Dispatch(std::move(member), std::move(call), room);
}

bool ReplicaGroup::Retry(calls::Call& call, const Error& error) {
  Ref member = Pick();
  return member && PrepareRetry(call, error) && Dispatch(std::move(member), calls::CallPtr(&call));
}

}  // namespace objwire::broker
