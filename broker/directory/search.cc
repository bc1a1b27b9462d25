// How a Directory finds a name: among its own clients, or else at the broker that holds it.
#include <algorithm>

#include "objwire/broker/directory/directory.h"
#include "objwire/broker/directory/replica_group.h"
#include "objwire/client/calls/send.h"

namespace objwire::broker {
namespace {

// A name that is held but cannot be reached is likely on its way to another broker.
constexpr std::chrono::seconds kSearchPatience{2};

}  // namespace

struct Directory::Search {
  std::string name;
  Finished done;
  Clock::time_point give_up = io::Now() + kSearchPatience;
  Clock::duration pause{};
  bool fresh = false;  // It has asked the registry itself.
};

std::optional<Directory::Found> Directory::FindNear(const std::string& name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return std::nullopt;
  for (const Owner& owner : entry->second.owners) {
    if (owner.confirmed && !owner.replica && IsLive(owner))
      return Found{owner.object, owner.session};
  }
  const Ref& group = entry->second.group;
  if (group && group.If<ReplicaGroup>()->HasLiveMember()) return Found{group};
  return std::nullopt;
}

Ref Directory::Resolve(const std::string& name) {
  const Lock lock(mutex_);
  if (const std::optional<Found> found = FindNear(name)) {
    const Entry& entry = entries_.at(name);
    if (found->object != entry.group) return found->object;
    if (entry.near_group) return entry.near_group;
  }
  throw nodes::NoSuchName(name);
}

void Directory::Lookup(const std::string& name, Finished done) {
  std::unique_lock lock(mutex_);
  const std::optional<Found> found = FindNear(name);
  lock.unlock();
  if (found) return done(*found);
  Continue(std::make_shared<Search>(Search{name, std::move(done)}), registry_.Claimants(name));
}

void Directory::Continue(const std::shared_ptr<Search>& search,
                         const std::vector<Claimant>& claimants) {
  const std::string& name = search->name;
  const auto far = std::ranges::find_if(
      claimants, [this](const Claimant& claimant) { return claimant.broker != context_->id(); });
  std::unique_lock lock(mutex_);
  const std::optional<Found> found = FindNear(name);
  if (!found && far != claimants.end() && far->replica) GatherFarReplicas(name, claimants);
  lock.unlock();
  if (found) return search->done(*found);
  if (far == claimants.end()) {
    if (search->fresh) return search->done(nodes::NoSuchName(name));
    return TryAgain(search, nodes::NoSuchName(name));
  }

  const Error unreachable(Code::kUnreachable, "\"" + name + "\" is published at " +
                                                  mesh_.Describe(far->broker) +
                                                  ", which does not answer");
  const Ref root = mesh_.RootOf(far->broker);
  if (!root || far->replica) return TryAgain(search, unreachable);
  calls::Ask<Ref, "resolve:">(
      *context_, root, kSearchPatience,
      [self = shared_from_this(), search, unreachable](const Result<Ref>& object) {
        if (object.ok()) return search->done(Found{object.value()});
        const bool absent = object.error().code() == Code::kNoSuchName;
        self->TryAgain(search, absent ? nodes::NoSuchName(search->name) : unreachable);
      },
      name);
}

void Directory::TryAgain(const std::shared_ptr<Search>& search, Error failure) {
  if ((search->fresh && io::Now() >= search->give_up) || context_->closing())
    return search->done(std::move(failure));
  const auto read = [self = shared_from_this(), search] {
    self->registry_.Read(search->name, [self, search](const std::vector<Claimant>& claimants) {
      self->Continue(search, claimants);
    });
  };
  if (!std::exchange(search->fresh, true)) return read();
  search->pause = std::clamp<Clock::duration>(2 * search->pause, std::chrono::milliseconds(2),
                                              std::chrono::milliseconds(100));
  context_->scheduler().Post(read, search->pause);
}

void Directory::GatherFarReplicas(const std::string& name, const std::vector<Claimant>& claimants) {
  const auto forget = [weak = weak_from_this(), name](std::uint64_t broker, Clock::duration pause) {
    const auto self = weak.lock();
    if (self == nullptr) return;
    const Lock lock(self->mutex_);
    const auto entry = self->entries_.find(name);
    if (entry == self->entries_.end()) return;
    if (const auto member = entry->second.far_replicas.extract(broker))
      entry->second.group.If<ReplicaGroup>()->Remove(member.mapped().proxy);
    self->Prune(name);
    // That broker may have a replica again, or soon.
    self->context_->scheduler().Post([self, name] { self->Changed(name); }, pause);
  };
  for (const Claimant& claimant : claimants) {
    const Ref root = claimant.replica ? mesh_.RootOf(claimant.broker) : nullptr;
    if (!root) continue;
    Entry& entry = entries_[name];
    if (!entry.group) entry.group = ReplicaGroup::Make(*context_, name);
    if (!entry.far_replicas.try_emplace(claimant.broker).second) continue;
    const auto add = [self = shared_from_this(), name, broker = claimant.broker,
                      forget](const Result<Ref>& proxy) {
      calls::Route* const route = proxy.ok() ? calls::RouteOf(proxy.value()) : nullptr;
      if (route == nullptr) return forget(broker, std::chrono::milliseconds(100));
      const Lock lock(self->mutex_);
      const auto asked = self->entries_.find(name);
      if (asked == self->entries_.end()) return;
      asked->second.group.If<ReplicaGroup>()->Add(proxy.value(), ReplicaGroup::Distance::kFar);
      asked->second.far_replicas[broker] = {
          proxy.value(), route->WhenGone([context = self->context_, forget, broker] {
            context->scheduler().Post([forget, broker] { forget(broker, {}); });
          })};
    };
    calls::Ask<Ref, "resolve:">(*context_, root, kSearchPatience, add, name);
  }
}

}  // namespace objwire::broker
