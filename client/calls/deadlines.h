// Ends this process's calls at their deadline while they wait anywhere but at a peer: in a route,
// in a connection's backlog, or at a local object. A session keeps the deadlines of the others.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "objwire/client/io/clock.h"
#include "objwire/client/io/locks.h"
#include "objwire/runtime/internal/counted.h"

namespace objwire::calls {

class Call;
class NodeContext;

// Thread-safe.
class Deadlines {
 public:
  explicit Deadlines(NodeContext& node);
  ~Deadlines();

  // Holds `call` until its sender has an answer, or its deadline. Does nothing for a call that came
  // from a peer, has no deadline, or is held already.
  void Keep(internal::Counted<Call> call);
  // The same for one whose deadline is `moving()`, which must not block, and may grow.
  using Moving = std::function<Clock::time_point()>;
  void Keep(internal::Counted<Call> call, Moving moving);
  // For Call, once its sender has an answer.
  void Forget(const Call& call);
  // Lets go of all calls, and keeps no more.
  void Stop();

 private:
  using ByTime = std::multimap<Clock::time_point, std::pair<internal::Counted<Call>, Moving>>;

  void SetTimer() OBJWIRE_REQUIRES(mutex_);
  void Expire();

  NodeContext& node_;
  io::Mutex mutex_;
  ByTime by_time_ OBJWIRE_GUARDED_BY(mutex_);
  std::unordered_map<const Call*, ByTime::iterator> places_ OBJWIRE_GUARDED_BY(mutex_);
  io::Deadline next_timer_ OBJWIRE_GUARDED_BY(mutex_);
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::calls
