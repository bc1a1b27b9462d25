// The live connections of one node, and what is done to all of them at once.
#pragma once

#include <map>
#include <optional>

#include "objwire/client/calls/connection.h"
#include "objwire/client/io/signal.h"

namespace objwire::calls {

// Thread-safe. It keeps each connection alive until that is removed.
class Connections {
 public:
  using List = std::vector<std::shared_ptr<Connection>>;

  void Add(std::shared_ptr<Connection> connection);
  void Remove(const Connection& connection);
  // Null if it has been removed.
  std::shared_ptr<Connection> Find(ConnectionId id) const;
  // Oldest first.
  List All() const;
  bool empty() const;

  // Tells the peers that hold `object` that it takes no more calls. With `only_holder`, no other
  // connection is asked.
  void Revoke(const Ref& object, std::optional<ConnectionId> only_holder = {}) const;
  // Cuts the connections of `account` that hold the most, until it is within its limit.
  void Shed(access::Account& account) const;

  // Notified at each removal and, once the node is closing, whenever a connection has less to do.
  io::Signal& changed() { return changed_; }

 private:
  mutable io::Mutex mutex_;
  std::map<ConnectionId, std::shared_ptr<Connection>> by_id_ OBJWIRE_GUARDED_BY(mutex_);
  io::Signal changed_;
};

}  // namespace objwire::calls
