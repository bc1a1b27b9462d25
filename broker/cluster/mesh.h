// The links to the other brokers of a cluster: one to each, dialled by the one with the lower id.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "objwire/broker/directory/other_brokers.h"
#include "objwire/client/access/gate.h"
#include "objwire/client/node/uplink.h"

namespace objwire::broker {

struct Member {
  std::string address;
  // Only those who can read etcd know it, so it proves that a caller is a broker.
  std::string secret;
};
using Members = std::map<std::uint64_t, Member>;

// Such as "3f2a9c01d4e5b677".
std::string BrokerId(std::uint64_t broker);

struct MemberStatus {
  std::string id;
  std::string address;
  std::string link;  // "self", "up", or why it is down.
};
OBJWIRE_STRUCT(MemberStatus, id, address, link)

// Thread-safe. It is empty in a broker that stands alone.
class Mesh final : public OtherBrokers, public std::enable_shared_from_this<Mesh> {
 public:
  // Both run on the node's threads.
  struct Events {
    std::function<void(std::uint64_t broker)> linked;
    std::function<void()> unlinked;
  };

  explicit Mesh(nodes::Core& core);

  void Start(Events events) { events_ = std::move(events); }
  const std::string& secret() const { return secret_; }
  // What this broker presents to the others.
  void SetCredentials(NodeOptions credentials);
  // A link outlasts its member's listing, as etcd may be all that the other broker has lost.
  void SetMembers(Members members);
  // For `link:secret:`. Throws kDenied.
  void Accept(std::uint64_t broker, const std::string& secret,
              const std::shared_ptr<session::Session>& link);
  void Close();

  Ref RootOf(std::uint64_t broker) const override;
  std::vector<std::uint64_t> Linked() const override;
  std::string Describe(std::uint64_t broker) const override;
  std::vector<MemberStatus> Status() const;

 private:
  struct LinkedBroker {
    std::shared_ptr<session::Session> link;
    Ref root;
    Handle when_gone;
  };

  void ReviewSoon();
  // For the I/O thread, both.
  void Review();
  void Greet(std::uint64_t broker, session::Session& link);
  void Add(std::uint64_t broker, const std::shared_ptr<session::Session>& link);

  nodes::Core& core_;
  const std::shared_ptr<calls::NodeContext> context_;
  const std::string secret_;
  Events events_;

  mutable std::mutex mutex_;
  NodeOptions credentials_;
  Members members_;
  std::map<std::uint64_t, std::shared_ptr<nodes::Uplink>> uplinks_;
  std::set<std::uint64_t> outdated_;  // Uplinks that have earlier credentials.
  std::map<std::uint64_t, LinkedBroker> linked_;
  bool closed_ = false;
};

}  // namespace objwire::broker
