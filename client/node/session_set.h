// Makes a node's sessions, spreads them over its schedulers, and keeps their totals.
#pragma once

#include "objwire/client/io/tls.h"
#include "objwire/client/node.h"
#include "objwire/client/session/session.h"

namespace objwire::nodes {

// Since the node started.
struct Traffic {
  std::uint64_t calls = 0;  // Received.
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
};

// Thread-safe. It must outlive the end of each of its sessions.
class SessionSet {
 public:
  using List = std::vector<std::shared_ptr<session::Session>>;
  enum class Placement : bool {
    kFirstScheduler,  // Where the listeners and the uplink are, so its events share their thread.
    kLeastBusy,
  };

  explicit SessionSet(calls::NodeContext& node);

  // These three come before the first session.
  void SetRoot(Ref root) { root_ = std::move(root); }
  // Starts schedulers until there are `count`, with the node's own.
  void SpreadOver(std::size_t count);
  // `notice` runs on the I/O thread of each session that ends.
  void WhenEnded(std::function<void(const session::Session&)> notice) {
    ended_ = std::move(notice);
  }

  // The session is not yet running. Null if the node is closing. `tls` may be null.
  std::shared_ptr<session::Session> Make(io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
                                         session::SessionOptions options,
                                         Placement placement = Placement::kFirstScheduler);

  List All() const;
  NodeStats Stats() const;
  Traffic TotalTraffic() const;

  // Once every session has ended. The node's own goes last, as it runs the methods.
  void StopSchedulers(Clock::duration patience);

 private:
  struct Share {
    std::shared_ptr<io::Scheduler> scheduler;
    std::size_t sessions = 0;
  };

  void OnEnded(session::Session& session, const Error& reason);

  calls::NodeContext& node_;
  Ref root_;
  std::function<void(const session::Session&)> ended_;

  mutable io::Mutex mutex_;  // Also keeps a session from being counted as both live and ended.
  std::vector<Share> shares_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
