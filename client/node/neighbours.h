// The direct connections to other nodes of this host, which a broker has introduced.
#pragma once

#include <map>

#include "objwire/client/session/session.h"

namespace objwire::nodes {

class Core;

// Thread-safe.
class Neighbours {
 public:
  explicit Neighbours(Core& core) : core_(core) {}

  // For the I/O thread.
  void Add(const wire::Introduce& introduction, io::Descriptor socket);
  // Null unless that node has been introduced and the connection lives.
  std::shared_ptr<session::Session> Find(std::uint64_t node) const;

  // Asks the broker what each neighbour may do now, and cuts those that may do less. One that is
  // not connected to the broker has `patience` to come back.
  void Reconsider(Clock::duration patience);

 private:
  void Reconsider(std::uint64_t node, const std::shared_ptr<session::Session>& session,
                  Clock::time_point give_up);

  Core& core_;
  mutable io::Mutex mutex_;
  std::multimap<std::uint64_t, std::shared_ptr<session::Session>> sessions_
      OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
