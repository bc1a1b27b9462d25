// The `await:` calls that a root object has yet to answer.
#pragma once

#include <map>
#include <memory>
#include <stop_token>

#include "objwire/client/calls/node_context.h"
#include "objwire/runtime/future.h"

namespace objwire::nodes {

// Thread-safe. It answers outside its lock.
class NameWaiters : public std::enable_shared_from_this<NameWaiters> {
 public:
  explicit NameWaiters(calls::NodeContext& node) : node_(node.shared_from_this()) {}

  // For the call that this thread is serving. It is answered once `is_present()`, which is checked
  // now, or at the name's next Release. `stop` ends the wait.
  void Add(const std::string& name, Reply<void> reply, const std::stop_token& stop,
           io::Condition is_present);
  void Release(const std::string& name);
  // Fails every wait, now and from now on, so that none holds up the node's end.
  void Close();

 private:
  struct Waiter;
  using Table = std::multimap<std::string, std::shared_ptr<Waiter>>;

  void Forget(const std::weak_ptr<Waiter>& waiter);

  const std::shared_ptr<calls::NodeContext> node_;
  io::Mutex mutex_;
  Table waiters_ OBJWIRE_GUARDED_BY(mutex_);
  bool closed_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::nodes
