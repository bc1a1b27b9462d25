#include "objwire/broker/replica_group.h"

namespace objwire::broker {

void ReplicaGroup::Add(Ref member) {
  const std::lock_guard lock(lock_);
  members_.push_back(std::move(member));
}

void ReplicaGroup::Remove(const Ref& member) {
  const std::lock_guard lock(lock_);
  std::erase(members_, member);
}

Ref ReplicaGroup::Pick() {
  const std::lock_guard lock(lock_);
  std::size_t best = 0;
  std::size_t least = SIZE_MAX;
  for (std::size_t step = 0; step < members_.size(); ++step) {
    const std::size_t index = (next_ + step) % members_.size();
    const calls::Route& route = *calls::RouteOf(members_[index]);
    if (const std::size_t load = route.Load(); !route.gone() && load < least)
      std::tie(best, least) = std::pair(index, load);
  }
  if (least == SIZE_MAX) return nullptr;
  next_ = best + 1;
  return members_[best];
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
