// A node's listeners, and the connections that came in through them.
#pragma once

#include <map>
#include <unordered_map>

#include "objwire/client/access/gate.h"
#include "objwire/client/access/user_names.h"
#include "objwire/client/io/network.h"
#include "objwire/client/session/session.h"

namespace objwire::nodes {

class Core;

// Thread-safe, once Listen has returned.
class Acceptor {
 public:
  explicit Acceptor(Core& core) : core_(core) {}

  // Binds the addresses; nobody is let in before Start.
  void Bind(const std::vector<io::Address>& addresses, std::shared_ptr<const access::Gate> gate);
  // For the I/O thread, both.
  void Start();
  void Close();

  // Judges every connection by the new gate, and cuts those that it refuses or gives less.
  void Replace(std::shared_ptr<const access::Gate> gate);
  std::shared_ptr<const access::Gate> gate() const;

  std::vector<io::Address> addresses() const;
  // A usable connection whose peer().node is `node`, or null.
  std::shared_ptr<session::Session> Find(std::uint64_t node) const;

 private:
  struct Guest {
    std::shared_ptr<session::Session> session;
    access::Credentials credentials;
    Handle charge;
    bool stale = false;  // It was admitted by an earlier gate.
  };

  void Accept(io::Accepted peer, io::Address::Scheme scheme, Result<std::string> user_name);
  session::Login Admit(session::Session& session, const wire::Hello& hello,
                       const std::string& place, access::Credentials credentials);
  void Judge(const Guest& guest) const OBJWIRE_REQUIRES(mutex_);

  Core& core_;
  std::vector<std::shared_ptr<io::Listener>> listeners_;
  // The I/O thread's.
  std::optional<access::UserNames> user_names_;
  std::uint64_t arrivals_ = 0;

  mutable io::Mutex mutex_;
  std::shared_ptr<const access::Gate> gate_ OBJWIRE_GUARDED_BY(mutex_);
  // Those that have yet to log in, by arrival; and the others, by their node.
  std::map<std::uint64_t, std::weak_ptr<session::Session>> logins_ OBJWIRE_GUARDED_BY(mutex_);
  std::unordered_multimap<std::uint64_t, Guest> guests_ OBJWIRE_GUARDED_BY(mutex_);
};

// Why a connection is cut when its peer loses a right.
Error RightsNarrowed(const session::Session& session);

}  // namespace objwire::nodes
