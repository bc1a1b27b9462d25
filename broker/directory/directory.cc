#include "objwire/broker/directory/directory.h"

#include <algorithm>

#include "objwire/broker/directory/replica_group.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/io/log.h"

namespace objwire::broker {
namespace {

void Ignore(const Result<void>& /*result*/) {}

std::string NameOf(const Directory::SessionPtr& session) {
  return session != nullptr ? session->name() : "the broker";
}

}  // namespace

template <class Matches>
std::size_t Directory::RemoveOwners(const std::string& name, Matches matches, bool release) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return 0;
  Entry& entry = found->second;
  std::list<Owner> removed;
  for (auto next = entry.owners.begin(); next != entry.owners.end();) {
    const auto owner = next++;
    if (!matches(*owner)) continue;
    for (const Ref& group : {entry.group, entry.near_group}) {
      if (group) group.If<ReplicaGroup>()->Remove(owner->object);
    }
    removed.splice(removed.end(), entry.owners, owner);
  }
  // A broker that is stopping leaves its claims for their owners to take to another.
  for (const Owner& owner : removed) {
    if (release && !context_->closing()) registry_.Release(name, owner.claim, Ignore);
  }
  return removed.size();
}

void Directory::Publish(const std::string& name, const Ref& object, bool replica,
                        std::uint64_t claim, const SessionPtr& session, Handle charge,
                        const Registry::Done& done) {
  calls::Route* const route = calls::RouteOf(object);
  if (!object || (route != nullptr ? route->connection() : nullptr) != session.get() ||
      (route != nullptr && session == nullptr)) {
    throw Error(
        Code::kBadArguments,
        "a node can publish only its own objects; wrap this one in an object that forwards to it");
  }
  const Lock lock(mutex_);
  // The node's earlier claim is kept until this one has an answer, so the name is never free
  // between.
  std::optional<std::uint64_t> earlier;
  RemoveOwners(
      name,
      [&](const Owner& other) {
        return Supersedes(claim, other.claim) && other.replica == replica &&
               (earlier = other.claim);
      },
      false);
  RemoveOwners(
      name,
      [claim](const Owner& other) { return !IsLive(other) || Supersedes(claim, other.claim); },
      true);
  std::list<Owner>& owners = entries_[name].owners;
  for (const Owner& other : owners) {
    if (other.confirmed && !(replica && other.replica))
      throw NameTaken(name, NameOf(other.session), other.replica);
  }

  const std::uint64_t serial = ++last_serial_;
  owners.push_back({object, session, claim, serial, replica, false, std::move(charge)});
  if (route != nullptr) {
    owners.back().when_gone = route->WhenGone([weak = weak_from_this(), name, serial] {
      if (const auto self = weak.lock()) self->NoteGone({name, serial});
    });
  }
  registry_.Claim(
      name, claim, replica, [this, name, serial, earlier, done](const Result<void>& result) {
        {
          const Lock lock(mutex_);
          result.ok() ? Confirm(name, serial) : Retreat(name, serial, earlier, result.error());
        }
        done(result);
      });
}

void Directory::NoteGone(OwnerId owner) {
  io::Lock lock(gone_lock_);
  gone_.push_back(std::move(owner));
  if (std::exchange(removing_, true)) return;
  lock.Unlock();
  context_->scheduler().Post([self = shared_from_this()] { self->RemoveSomeGone(); });
}

void Directory::RemoveSomeGone() {
  constexpr int kAtOnce = 32;
  for (int removed = 0; removed < kAtOnce; ++removed) {
    io::Lock gone_lock(gone_lock_);
    removing_ = !gone_.empty();
    if (!removing_) return;
    const auto [name, serial] = std::move(gone_.front());
    gone_.pop_front();
    gone_lock.Unlock();
    const Lock lock(mutex_);
    RemoveOwners(name, [serial](const Owner& owner) { return owner.serial == serial; }, true);
    Prune(name);
  }
  context_->scheduler().Post([self = shared_from_this()] { self->RemoveSomeGone(); });
}

void Directory::Retreat(const std::string& name, std::uint64_t serial,
                        std::optional<std::uint64_t> earlier, const Error& refusal) {
  if (earlier) registry_.Release(name, *earlier, Ignore);
  // Releasing a claim that never left would queue work for etcd at each retry during an outage.
  RemoveOwners(
      name, [serial](const Owner& owner) { return owner.serial == serial; },
      refusal.may_have_run());
  Prune(name);
}

void Directory::Confirm(const std::string& name, std::uint64_t serial) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  const auto owner = std::ranges::find(entry.owners, serial, &Owner::serial);
  if (owner == entry.owners.end()) return;
  owner->confirmed = true;
  if (owner->replica) {
    if (!entry.group) entry.group = ReplicaGroup::Make(*context_, name);
    if (!entry.near_group) entry.near_group = ReplicaGroup::Make(*context_, name);
    for (const Ref& group : {entry.group, entry.near_group})
      group.If<ReplicaGroup>()->Add(owner->object, ReplicaGroup::Distance::kNear);
  }
  io::LogInfo(NameOf(owner->session) + " published " + name);
  Changed(name);
}

void Directory::Withdraw(const std::string& name, const Ref& object,
                         const session::Session* session, const Registry::Done& done) {
  const Lock lock(mutex_);
  std::uint64_t claim = 0;
  const auto matches = [&](const Owner& owner) {
    return owner.object == object && owner.session.get() == session && (claim = owner.claim, true);
  };
  if (RemoveOwners(name, matches, false) == 0) return done({});
  Prune(name);
  registry_.Release(name, claim, done);
}

void Directory::Lost(const std::string& name, std::uint64_t claim) {
  const Lock lock(mutex_);
  RemoveOwners(
      name,
      [&](const Owner& owner) {
        if (owner.claim != claim || !owner.confirmed) return false;
        io::LogWarning(NameOf(owner.session) + " has lost the name " + name + " to another broker");
        if (owner.session == nullptr) {
          context_->scheduler().Post([lost = lost_here, name] { lost(name); });
        } else {
          calls::Ask<void, "lost:">(*context_, owner.session->RootProxy(), std::chrono::minutes(1),
                                    Ignore, name);
        }
        return true;
      },
      false);
  Prune(name);
}

void Directory::Prune(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  // Whoever holds a group that has gone looks the name up again.
  const auto retire = [](Ref& group) {
    if (const Ref old = std::move(group)) calls::RouteOf(old)->MarkGone();
  };
  const bool has_near = std::ranges::any_of(
      entry.owners, [](const Owner& owner) { return owner.replica && owner.confirmed; });
  if (!has_near) retire(entry.near_group);
  if (!has_near && entry.far_replicas.empty()) retire(entry.group);
  if (entry.owners.empty() && !entry.group) entries_.erase(found);
}

void Directory::Changed(const std::string& name) {
  const Lock lock(mutex_);
  const std::vector<Claimant> claimants = registry_.Claimants(name);
  if (const auto entry = entries_.find(name); entry != entries_.end() && entry->second.group)
    GatherFarReplicas(name, claimants);
  if (!claimants.empty() || Find(name)) waiters_->Release(name);
}

void Directory::Linked() {
  const Lock lock(mutex_);
  std::vector<std::string> shared;
  for (const auto& [name, entry] : entries_) {
    if (entry.group) shared.push_back(name);
  }
  for (const std::string& name : shared) Changed(name);
}

void Directory::Await(const std::string& name, Reply<void> reply, const std::stop_token& stop) {
  waiters_->Add(name, std::move(reply), stop, [&] {
    // The claim of an owner that has gone stands until it is removed.
    const auto is_far = [this](const Claimant& one) { return one.broker != context_->id(); };
    return Find(name) || std::ranges::any_of(registry_.Claimants(name), is_far);
  });
}

std::optional<Directory::Found> Directory::Find(const std::string& name) const {
  const Lock lock(mutex_);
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
  if (const std::optional<Found> found = Find(name)) {
    const Entry& entry = entries_.at(name);
    if (found->object != entry.group) return found->object;
    if (entry.near_group) return entry.near_group;
  }
  throw nodes::NoSuchName(name);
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
  const Lock lock(mutex_);
  for (const Claimant& claimant : claimants) {
    const Ref root = claimant.replica ? brokers_.RootOf(claimant.broker) : nullptr;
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
    calls::Ask<Ref, "resolve:">(*context_, root, kResolvePatience, add, name);
  }
}

std::size_t Directory::size() const {
  const Lock lock(mutex_);
  return entries_.size();
}

void Directory::Clear() {
  const Lock lock(mutex_);
  const auto entries = std::exchange(entries_, {});
}

}  // namespace objwire::broker
