// What is behind a Node, and behind a broker: its connections, the threads that serve them, and
// their end.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "objwire/client/node.h"
#include "objwire/client/node/acceptor.h"
#include "objwire/client/node/finder.h"
#include "objwire/client/node/neighbours.h"
#include "objwire/client/node/publisher.h"
#include "objwire/client/node/uplink.h"

namespace objwire::nodes {

Error NodeClosed();

// Since the node started.
struct Traffic {
  std::uint64_t calls = 0;  // Received.
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
};

// Thread-safe, once Connect or Listen has returned. It must be closed before it is let go.
class Core : public std::enable_shared_from_this<Core> {
 public:
  using Links = std::vector<std::shared_ptr<session::Link>>;

  static std::shared_ptr<Core> Start(NodeOptions options);
  explicit Core(NodeOptions options);
  // Throws kGone if it is no more.
  static std::shared_ptr<Core> Alive(const std::weak_ptr<Core>& weak);
  // Closes this when it goes.
  Node MakeNode() { return Node(shared_from_this()); }

  // Before it listens. `root` is the directory, for this node too. Connections are spread over
  // `lanes` schedulers.
  void ActAsBroker(Ref root, std::size_t lanes,
                   std::function<void(const session::Link&)> link_ended);

  void Connect(std::vector<io::Address> addresses);
  // Lets in those whom the acceptor's gate admits.
  void Listen();
  void Close();

  calls::Context& context() const { return *context_; }
  Acceptor& acceptor() { return acceptor_; }
  Neighbours& neighbours() { return neighbours_; }
  Publisher& publisher() { return publisher_; }
  Finder& finder() { return finder_; }
  // Null unless it was told to connect.
  Uplink* uplink() const { return uplink_.get(); }
  bool has_broker() const { return uplink_ != nullptr || context_->rights_of; }
  // The root object of the broker, connecting if need be; or of this node if it has none.
  Ref Directory();
  // Nil unless there is a broker, and a connection to it.
  Ref DirectoryIfConnected();

  Links AllLinks() const;
  NodeStats Stats() const;
  Traffic TotalTraffic() const;

  // The link is not yet running. Null if the node is closing. `events` follow the node's own
  // bookkeeping. On the first lane they share a baton with the listeners and the uplink.
  enum class Lane : bool { kFirst, kLeastBusy };
  std::shared_ptr<session::Link> MakeLink(io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
                                          session::SessionOptions options,
                                          session::LinkEvents events, Lane lane = Lane::kFirst);

  // Waits for it. Not for a leader.
  void RunAsLeader(const std::function<void()>& function);

 private:
  struct LaneState {
    std::shared_ptr<io::Scheduler> scheduler;
    std::size_t links = 0;
  };

  struct Placed {
    std::shared_ptr<session::Link> link;
    std::size_t lane = 0;
  };

  void SetRoot(Ref root);
  void Revoke(const Ref& object, const calls::Peer* holder);
  void LinkEnded(session::Link& link, const Error& reason);
  void Shed(const std::shared_ptr<access::Account>& account);
  // Until `done` holds for every link, or the deadline.
  void AwaitLinks(Clock::time_point deadline, bool (*done)(const session::Link&));
  void Shutdown();

  const std::shared_ptr<calls::Context> context_;
  Acceptor acceptor_{*this};
  Neighbours neighbours_{*this};
  Publisher publisher_{*this};
  Finder finder_{*this};
  std::shared_ptr<Uplink> uplink_;
  Ref root_;
  Ref own_directory_;  // A stand-in for the root: calls to it take its turn, as this node's.
  std::function<void(const session::Link&)> link_ended_;

  mutable std::mutex mutex_;
  std::condition_variable links_changed_;
  std::vector<LaneState> lanes_;
  std::unordered_map<const calls::Peer*, Placed> links_;
  std::thread::id closer_;  // The thread that is in Shutdown.
  bool shut_down_ = false;
};

}  // namespace objwire::nodes
