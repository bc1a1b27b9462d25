// Which connection owns which name.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "objwire/client/node/names.h"
#include "objwire/client/session/link.h"

namespace objwire::broker {

// A name lasts as long as its object: until it is withdrawn, or its connection ends. Thread-safe.
class Directory : public std::enable_shared_from_this<Directory> {
 public:
  explicit Directory(calls::Context& context) : context_(context.shared_from_this()) {}

  // Throws kNameTaken unless the name is free, is shared by replicas, or has this same `claim`.
  void Publish(const std::string& name, const Ref& object, bool replica, std::uint64_t claim,
               session::Link& owner);
  // Does nothing unless that object has the name, from that connection.
  void Withdraw(const std::string& name, const Ref& object, const session::Link* owner);

  nodes::Binding Lookup(std::string_view name, const session::Link& asker);
  void Await(const std::string& name, Reply<void> reply, const std::stop_token& stop);
  std::vector<std::string> Names();

  // Gives `asker` and the node `owner` a socket each that leads to the other.
  void Introduce(std::uint64_t owner, session::Link& asker);

  void Clear();

 private:
  struct Owner {
    Ref object;
    std::shared_ptr<session::Link> link;
    std::uint64_t claim = 0;
    Handle when_gone;
  };
  struct Entry {
    std::list<Owner> owners;
    Ref group;  // A ReplicaGroup; nil for an exclusive name.
  };
  struct Waiter;

  // Needs the mutex. Moves the owners that match to `removed`, to be destroyed after it.
  template <class Matches>
  void RemoveOwners(Entry& entry, std::list<Owner>& removed, Matches matches);
  static bool IsLive(const Owner& owner) {
    return !owner.link->ended() && !calls::IsGone(owner.object);
  }

  const std::shared_ptr<calls::Context> context_;
  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::multimap<std::string, std::shared_ptr<Waiter>> waiters_;
  std::map<std::uint64_t, std::pair<std::weak_ptr<session::Link>, std::size_t>>
      owner_links_;  // With how many names.
};

}  // namespace objwire::broker
