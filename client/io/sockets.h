// Making and accepting connections.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "objwire/client/io/address.h"
#include "objwire/client/io/process.h"
#include "objwire/client/io/scheduler.h"

namespace objwire::io {

// Both ends of a new connection. Throws kOverloaded if descriptors have run out.
std::pair<Descriptor, Descriptor> SocketPair();

// Leader only; so is `done`, which gets a connected socket or kUnreachable. Refuses TCP beyond
// loopback unless `insecure`. The result abandons the attempt; call it as the leader too.
std::function<void()> Dial(Scheduler& scheduler, const Address& address, bool insecure,
                           Clock::duration timeout, std::function<void(Result<Descriptor>)> done);

struct Accepted {
  Descriptor socket;
  std::string name;
  std::string place;          // Its process, or its host.
  std::optional<uid_t> user;  // On a Unix socket, as the kernel vouches.
};

class Listener {
 public:
  // Binds at once, replacing a socket file that nobody listens on. Throws kUnreachable, or kMisuse
  // for TCP beyond loopback unless `insecure`.
  static std::shared_ptr<Listener> Bind(Scheduler& scheduler, const Address& address,
                                        bool insecure);
  virtual ~Listener() = default;

  // With the port that was chosen.
  virtual const Address& address() const = 0;
  // Leader only; so is `accepted`.
  virtual void Start(std::function<void(Accepted)> accepted) = 0;
  virtual void Close() = 0;
};

}  // namespace objwire::io
