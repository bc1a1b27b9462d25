// How a Node connects, listens and runs calls.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/clock.h"

namespace objwire {

// Runs a function later, on the program's own event loop or GUI thread. Called from any thread.
using Executor = std::function<void(std::function<void()>)>;

// What one peer may make a node hold. A peer is an identity in one place: a process of this host,
// or another host's address. All its connections count together.
struct PeerLimits {
  std::size_t connections = 16'384;
  std::size_t names = 262'144;  // At a broker.
  std::size_t watches = 131'072;
  // Unanswered calls, unread answers, references and selectors. Past this, the connection that
  // holds most is closed. By default 1 GiB, or eight of the largest messages if that is more.
  std::optional<std::size_t> bytes{};

  friend bool operator==(const PeerLimits&, const PeerLimits&) = default;
};

struct NodeOptions {
  // Comma-separated addresses, tried in order: a broker's, or a listening node's. By default
  // $OBJWIRE_BROKER, or else the user's own broker on this host.
  std::string broker{};

  // What Connect presents and Listen demands. Connect's default is $OBJWIRE_TOKEN, or else the
  // content of the file that $OBJWIRE_TOKEN_FILE names.
  std::string token{};

  // For tls:// addresses, in PEM. The authority is what the other side's certificate must come
  // from; a client with none trusts the system's. The other holds this node's own certificate and
  // its key. Connect's defaults are $OBJWIRE_CA and $OBJWIRE_CERTIFICATE.
  std::string ca_file{};
  std::string certificate_file{};

  // Allows TCP beyond loopback, which is not encrypted, and listening on TCP with no token.
  bool insecure = false;

  // Whether to talk straight to other nodes of this host instead of through the broker.
  bool direct = true;
  // Whether such a connection, or one to a listening node of this host, shares memory: for large
  // arrays, and for all its calls once it is busy.
  bool shared_memory = true;

  // The deadline of a call made outside any CallScope.
  Timeout call_timeout = std::chrono::seconds(30);
  // For each address, to connect and again to exchange hellos.
  Timeout connect_timeout = std::chrono::seconds(5);
  // A connection that is silent for this long is given up. Heartbeats keep a live one talking.
  Timeout silence_timeout = std::chrono::seconds(10);
  // How long Close waits for methods that are running, and for one-way calls that are not moving.
  Timeout drain_timeout = std::chrono::seconds(2);

  // For the arguments or the result of one call; at most 1 GiB.
  std::size_t max_message_bytes = std::size_t{64} << 20;
  // How many methods, completions and destructors of released objects may run at once.
  std::size_t max_threads = 256;
  // Connections that have yet to log in; the oldest makes way for a new one.
  std::size_t max_logins = 1024;
  PeerLimits per_peer{};

  // If set, methods, callbacks and completions run here instead of on the node's threads.
  Executor executor{};
};

}  // namespace objwire
