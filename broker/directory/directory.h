// The objects behind names: those of this broker's own clients, and proxies for other brokers'.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <unordered_map>

#include "objwire/broker/directory/other_brokers.h"
#include "objwire/broker/directory/registry.h"
#include "objwire/client/node/name_waiters.h"
#include "objwire/client/node/names.h"
#include "objwire/client/session/session.h"

namespace objwire::broker {

// A name lasts as long as its object: until it is withdrawn, or its connection ends. Nothing here
// blocks. Thread-safe.
class Directory : public std::enable_shared_from_this<Directory> {
 public:
  // A null session stands for the broker's own process.
  using SessionPtr = std::shared_ptr<session::Session>;
  struct Found {
    Ref object;
    SessionPtr owner;  // Set if the name has one owner, and that is a client of this broker.
  };

  // How long another broker has to say what it has under a name.
  static constexpr std::chrono::seconds kResolvePatience{2};

  Directory(calls::NodeContext& context, Registry& registry, const OtherBrokers& brokers,
            nodes::NameWaiters& waiters)
      : context_(context.shared_from_this()),
        registry_(registry),
        brokers_(brokers),
        waiters_(waiters.shared_from_this()) {}

  // Fails as Registry::Claim does. `charge` is kept while the name is.
  void Publish(const std::string& name, const Ref& object, bool replica, std::uint64_t claim,
               const SessionPtr& session, Handle charge, const Registry::Done& done);
  // Does nothing unless that object has the name, from that connection.
  void Withdraw(const std::string& name, const Ref& object, const session::Session* session,
                const Registry::Done& done);

  // What this broker can give out at once; search.h asks the others.
  std::optional<Found> Find(const std::string& name) const;
  // Has the replicas at the brokers among `claimants` join the name's group, in time.
  void GatherFarReplicas(const std::string& name, const std::vector<Claimant>& claimants);
  // For another broker: only what this one's clients own. Throws kNoSuchName.
  Ref Resolve(const std::string& name);
  // Answers once any broker has the name; `stop` ends the wait.
  void Await(const std::string& name, Reply<void> reply, const std::stop_token& stop);

  // For the registry's and the mesh's events.
  void Changed(const std::string& name);
  void Lost(const std::string& name, std::uint64_t claim);
  void Linked();

  std::size_t size() const;
  void Clear();

  // Set before any name is published. Tells the broker's own node that it has lost one.
  std::function<void(const std::string& name)> lost_here;

 private:
  struct Owner {
    Ref object;
    SessionPtr session;
    std::uint64_t claim = 0;
    std::uint64_t serial = 0;
    bool replica = false;
    bool confirmed = false;  // By the registry.
    Handle charge;
    Handle when_gone;
  };
  struct FarReplica {
    Ref proxy;  // Nil while that broker is being asked.
    Handle when_gone;
  };
  struct Entry {
    std::list<Owner> owners;
    // ReplicaGroups: one for clients, and one with only this broker's members for other brokers.
    Ref group;
    Ref near_group;
    std::map<std::uint64_t, FarReplica> far_replicas;  // By broker.
  };
  using OwnerId = std::pair<std::string, std::uint64_t>;  // A name, and a serial.
  using Lock = std::lock_guard<std::recursive_mutex>;

  static bool IsLive(const Owner& owner) { return !calls::IsGone(owner.object); }

  // All these need the mutex.
  void Confirm(const std::string& name, std::uint64_t serial);
  void Retreat(const std::string& name, std::uint64_t serial, std::optional<std::uint64_t> earlier,
               const Error& refusal);
  // With `release`, also gives their claims up. Returns how many it removed.
  template <class Matches>
  std::size_t RemoveOwners(const std::string& name, Matches matches, bool release);

  void Prune(const std::string& name);

  // An owner's object has gone. A connection's end can take very many with it, so they are removed
  // a few at a time, between other work.
  void NoteGone(OwnerId owner) OBJWIRE_EXCLUDES(gone_lock_);
  void RemoveSomeGone();

  const std::shared_ptr<calls::NodeContext> context_;
  Registry& registry_;
  const OtherBrokers& brokers_;
  const std::shared_ptr<nodes::NameWaiters> waiters_;

  io::SpinLock gone_lock_;
  std::deque<OwnerId> gone_ OBJWIRE_GUARDED_BY(gone_lock_);
  bool removing_ OBJWIRE_GUARDED_BY(gone_lock_) = false;

  // Held across calls to the registry, so that it sees them in order; it may call back at once.
  mutable std::recursive_mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace objwire::broker
