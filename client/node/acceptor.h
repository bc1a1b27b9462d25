// A node's listeners, and the connections that came in through them.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "objwire/client/access/gate.h"
#include "objwire/client/io/sockets.h"
#include "objwire/client/session/link.h"

namespace objwire::nodes {

class Core;

// Thread-safe, once Listen has returned.
class Acceptor {
 public:
  explicit Acceptor(Core& core) : core_(core) {}

  // Binds the addresses; nobody is let in before Start.
  void Bind(const std::vector<io::Address>& addresses, std::shared_ptr<const access::Gate> gate);
  // Leader only, both.
  void Start();
  void Close();

  // Judges every connection by the new gate, and cuts those that it refuses or gives less.
  void Replace(std::shared_ptr<const access::Gate> gate);
  std::shared_ptr<const access::Gate> gate() const;

  std::vector<io::Address> addresses() const;
  // A usable connection whose peer_node() is `node`, or null.
  std::shared_ptr<session::Link> Find(std::uint64_t node) const;

 private:
  struct Guest {
    std::shared_ptr<session::Link> link;
    access::Credentials credentials;
    Handle charge;
    bool stale = false;  // It was admitted by an earlier gate.
  };

  void Accept(io::Accepted peer, io::Address::Scheme scheme);
  session::Login Admit(session::Link& link, const wire::Hello& hello, const std::string& place,
                       access::Credentials credentials);
  // Needs the mutex.
  void Judge(const Guest& guest) const;

  Core& core_;
  std::vector<std::shared_ptr<io::Listener>> listeners_;

  mutable std::mutex mutex_;
  std::shared_ptr<const access::Gate> gate_;
  std::uint64_t arrivals_ = 0;
  std::map<std::uint64_t, std::weak_ptr<session::Link>> logins_;  // Unfinished, by arrival.
  std::unordered_multimap<std::uint64_t, Guest> guests_;          // By peer_node().
};

// Why a connection is cut when its peer loses a right.
Error RightsNarrowed(const session::Link& link);

}  // namespace objwire::nodes
