// What is behind a Node, and behind a broker: the listeners and connections, and their end.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "objwire/client/io/sockets.h"
#include "objwire/client/node.h"
#include "objwire/client/node/finder.h"
#include "objwire/client/node/publisher.h"
#include "objwire/client/node/uplink.h"
#include "objwire/client/session/link.h"

namespace objwire::nodes {

// Thread-safe, once Connect or Listen has returned. It must be closed before it is let go.
class Core : public std::enable_shared_from_this<Core> {
 public:
  static std::shared_ptr<Core> Start(NodeOptions options);
  explicit Core(NodeOptions options);

  // For a broker, before it listens: its own root object, and word of each connection's end.
  void ActAs(Ref root, std::function<void(const session::Link&)> link_ended);

  void Connect(std::vector<io::Address> addresses);
  void Listen(const std::vector<io::Address>& addresses);
  void Close();

  calls::Context& context() const { return *context_; }
  Publisher& publisher() { return publisher_; }
  Finder& finder() { return finder_; }
  // Null unless it was told to connect.
  Uplink* uplink() const { return uplink_.get(); }
  // The root object of the broker, connecting if need be; or of this node if it has none.
  Ref Directory();
  std::vector<std::string> addresses() const;
  NodeStats Stats() const;

  // Leader only. Null if the node is closing. `events` follow the node's own bookkeeping.
  std::shared_ptr<session::Link> AddLink(io::Descriptor socket, session::SessionOptions options,
                                         session::LinkEvents events);
  // Null unless a broker has introduced that node and the connection lives.
  std::shared_ptr<session::Link> DirectLink(std::uint64_t node) const;

 private:
  using Links = std::vector<std::shared_ptr<session::Link>>;

  Links AllLinks() const;
  void Accept(io::Accepted peer, io::Address::Scheme scheme);
  void Introduced(const wire::Introduce& introduction, io::Descriptor socket);
  void RunAsLeader(const std::function<void()>& function);
  // Until `done` holds for every link, or the deadline.
  void AwaitLinks(Clock::time_point deadline, bool (*done)(const session::Link&));
  void Shutdown();

  const std::shared_ptr<calls::Context> context_;
  Publisher publisher_{*this};
  Finder finder_{*this};
  std::unique_ptr<Uplink> uplink_;
  Ref root_;
  std::function<void(const session::Link&)> link_ended_;
  std::vector<std::shared_ptr<io::Listener>> listeners_;
  std::optional<io::TlsContext> tls_;

  mutable std::mutex mutex_;
  std::condition_variable links_changed_;
  std::unordered_map<const session::Link*, std::shared_ptr<session::Link>> links_;
  std::multimap<std::uint64_t, std::shared_ptr<session::Link>> direct_links_;
};

}  // namespace objwire::nodes
