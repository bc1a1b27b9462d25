// The exchange of hellos, from which each side learns who the other is and what it can do.
#pragma once

#include <functional>
#include <memory>

#include "objwire/client/calls/node_context.h"
#include "objwire/client/io/process.h"
#include "objwire/proto/codec.h"

namespace objwire::session {

class Session;

// Who a peer has turned out to be. By default it may do nothing.
struct Login {
  // For the node that this one chose to connect to.
  static Login OfBroker(const wire::Hello& hello) {
    return {calls::PeerRole::kBroker, access::Rights::OfBroker(), nullptr, hello.node()};
  }

  calls::PeerRole role = calls::PeerRole::kStranger;
  access::RightsPtr rights = access::Rights::None();
  std::shared_ptr<access::Account> account;  // For a client.
  std::uint64_t node = 0;
  bool local = false;  // It is on a Unix socket.
};

// Its functions run on the I/O thread, and are dropped once they can no longer be called.
struct SessionOptions {
  std::string name;  // Of the peer, for messages.
  Ref root;
  bool speaks_first = false;
  std::string token;  // Presented by the side that speaks first.
  bool shares_memory = false;

  // Judges the peer's hello; throws to refuse it. Without this, every peer is refused.
  std::function<Login(Session&, const wire::Hello&)> admit;
  std::function<void(Session&)> opened;
  std::function<void(Session&, const Error&)> ended;
  bool reports_failure = false;  // `ended` does, so the node need not log a warning.
  // If this is set, the peer may introduce other nodes.
  std::function<void(const wire::Introduce&, io::Descriptor)> introduced;
};

// What a peer's hello and login have said. It never changes afterwards.
struct PeerInfo {
  std::uint64_t node = 0;
  bool takes_sockets = false;
  bool applies_policy = false;  // It restricts what this node may do.
  bool takes_blocks = false;
};

// `peers_rights` are known only to the side that speaks second.
wire::Hello MakeHello(const calls::NodeContext& node, const SessionOptions& options,
                      const access::Rights* peers_rights);

// For a peer that takes no blocks: puts them into the message. Fails if the payload has new kinds.
Result<void> MakePlain(proto::Payload& payload, proto::Types types, const std::string& peer);

// Throws for another version of the protocol, or as `options.admit` does.
Login Admit(Session& session, const SessionOptions& options, const wire::Hello& hello);

}  // namespace objwire::session
