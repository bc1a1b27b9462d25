#include "objwire/broker/directory.h"

#include <algorithm>

#include "objwire/broker/replica_group.h"
#include "objwire/client/io/log.h"
#include "objwire/client/io/sockets.h"

namespace objwire::broker {

struct Directory::Waiter {
  explicit Waiter(Reply<void> unanswered) : reply(std::move(unanswered)) {}

  Reply<void> reply;  // Fails the call if it is dropped.
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
};

template <class Matches>
void Directory::RemoveOwners(Entry& entry, std::list<Owner>& removed, Matches matches) {
  for (auto next = entry.owners.begin(); next != entry.owners.end();) {
    const auto owner = next++;
    if (!matches(*owner)) continue;
    if (entry.group) entry.group.As<ReplicaGroup>()->Remove(owner->object);
    if (--owner_links_[owner->link->peer_node()].second == 0)
      owner_links_.erase(owner->link->peer_node());
    removed.splice(removed.end(), entry.owners, owner);
  }
}

void Directory::Publish(const std::string& name, const Ref& object, bool replica,
                        std::uint64_t claim, session::Link& owner) {
  nodes::CheckName(name);
  calls::Route* const route = calls::RouteOf(object);
  if (route == nullptr || route->peer() != &owner) {
    throw Error(
        Code::kBadArguments,
        "a node can publish only its own objects; wrap this one in an object that forwards to it");
  }
  const auto link = std::static_pointer_cast<session::Link>(owner.shared_from_this());
  std::list<Owner> added;
  added.push_back({object, link, claim,
                   route->WhenGone([weak = weak_from_this(), context = context_, name,
                                    weak_object = Weak(object), &owner] {
                     context->scheduler().Post([weak, name, weak_object, owner = &owner] {
                       if (const auto self = weak.lock())
                         self->Withdraw(name, weak_object.Lock(), owner);
                     });
                   })});
  std::list<Owner> removed;
  std::vector<std::shared_ptr<Waiter>> waiting;
  Ref old_group;
  {
    const std::lock_guard lock(mutex_);
    if (!IsLive(added.front())) return;
    Entry& entry = entries_[name];
    RemoveOwners(entry, removed, [claim](const Owner& other) {
      return !IsLive(other) || (claim != 0 && other.claim == claim);
    });
    if (!entry.owners.empty() && !(replica && entry.group)) {
      throw Error(Code::kNameTaken, "\"" + name + "\" is held by " +
                                        entry.owners.front().link->name() +
                                        (entry.group ? " as a replica" : ""));
    }
    if (replica != static_cast<bool>(entry.group))
      old_group =
          std::exchange(entry.group, replica ? ReplicaGroup::Make(*context_, name) : nullptr);
    if (replica) entry.group.As<ReplicaGroup>()->Add(object);
    entry.owners.splice(entry.owners.end(), added);
    auto& [known_link, names] = owner_links_[owner.peer_node()];
    known_link = link;
    ++names;
    for (auto waiter = waiters_.find(name); waiter != waiters_.end();
         waiter = waiters_.find(name)) {
      waiting.push_back(std::move(waiters_.extract(waiter).mapped()));
    }
  }
  if (old_group) calls::RouteOf(old_group)->MarkGone();
  io::LogInfo(owner.name() + " published " + name);
  for (const auto& waiter : waiting) waiter->reply.Send();
}

void Directory::Withdraw(const std::string& name, const Ref& object, const session::Link* owner) {
  std::list<Owner> removed;
  std::unique_lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return;
  RemoveOwners(entry->second, removed, [&](const Owner& other) {
    return other.object == object && other.link.get() == owner;
  });
  const Ref group = entry->second.owners.empty() ? entries_.extract(entry).mapped().group : nullptr;
  lock.unlock();
  if (group) calls::RouteOf(group)->MarkGone();
}

nodes::Binding Directory::Lookup(std::string_view name, const session::Link& asker) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || std::ranges::none_of(entry->second.owners, IsLive))
    throw nodes::NoSuchName(name);
  if (entry->second.group) return {entry->second.group};
  const Owner& owner = entry->second.owners.front();
  return {
      owner.object, owner.link->peer_node(),
      owner.link.get() != &asker && owner.link->peer_takes_sockets() && asker.peer_takes_sockets()};
}

void Directory::Await(const std::string& name, Reply<void> reply, const std::stop_token& stop) {
  nodes::CheckName(name);
  if (calls::Call::Current()->oneway()) return reply.Send();  // Nothing would ever end the wait.
  std::unique_lock lock(mutex_);
  if (const auto entry = entries_.find(name);
      entry != entries_.end() && std::ranges::any_of(entry->second.owners, IsLive)) {
    lock.unlock();
    return reply.Send();
  }
  const auto waiter = std::make_shared<Waiter>(std::move(reply));
  waiters_.emplace(name, waiter);
  lock.unlock();
  waiter->on_stop.emplace(stop, [this, name, key = waiter.get()] {
    decltype(waiters_)::node_type stopped;
    const std::lock_guard lock(mutex_);
    const auto [first, last] = waiters_.equal_range(name);
    const auto found =
        std::find_if(first, last, [key](const auto& entry) { return entry.second.get() == key; });
    if (found != last) stopped = waiters_.extract(found);
  });
}

std::vector<std::string> Directory::Names() {
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (std::ranges::any_of(entry.owners, IsLive)) names.push_back(name);
  }
  return names;
}

void Directory::Introduce(std::uint64_t owner, session::Link& asker) {
  std::unique_lock lock(mutex_);
  const auto found = owner_links_.find(owner);
  const std::shared_ptr<session::Link> link =
      found != owner_links_.end() ? found->second.first.lock() : nullptr;
  lock.unlock();
  if (link == nullptr || link->ended() || !link->peer_takes_sockets() ||
      !asker.peer_takes_sockets()) {
    throw Error(Code::kUnreachable, "that node cannot be reached directly");
  }
  auto [for_owner, for_asker] = io::SocketPair();
  wire::Introduce introduction;
  introduction.set_node(asker.peer_node());
  link->Introduce(introduction, std::move(for_owner));
  introduction.set_node(owner);
  introduction.set_speaks_first(true);
  asker.Introduce(introduction, std::move(for_asker));
}

void Directory::Clear() {
  std::unique_lock lock(mutex_);
  const auto entries = std::exchange(entries_, {});
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
}

}  // namespace objwire::broker
