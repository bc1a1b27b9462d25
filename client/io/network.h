// Making and accepting connections.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "objwire/client/io/address.h"
#include "objwire/client/io/transport.h"
#include "objwire/runtime/clock.h"

namespace objwire::io {

struct Accepted {
  Descriptor socket;
  std::string name;
  std::string place;          // Its process, or its host.
  std::optional<uid_t> user;  // On a Unix socket, as the kernel vouches.
};

class Listener {
 public:
  virtual ~Listener() = default;

  // With the port that was chosen.
  virtual const Address& address() const = 0;
  // These two, and `accepted`, run on the I/O thread.
  virtual void Start(std::function<void(Accepted)> accepted) = 0;
  virtual void Close() = 0;
};

// One scheduler's access to the network. Thread-safe, except where marked.
class Network {
 public:
  // On the I/O thread, as is `done`, which gets a connected socket or kUnreachable. Refuses TCP
  // beyond loopback unless `insecure`. The result abandons the attempt, on the I/O thread too.
  virtual std::function<void()> Dial(const Address& address, bool insecure, Clock::duration timeout,
                                     std::function<void(Result<Descriptor>)> done) = 0;
  // Binds at once, replacing a socket file that nobody listens on. Throws kUnreachable, or kMisuse
  // for TCP beyond loopback unless `insecure`.
  virtual std::shared_ptr<Listener> Listen(const Address& address, bool insecure) = 0;
  // Both ends of a new connection. Throws kOverloaded if descriptors have run out.
  virtual std::pair<Descriptor, Descriptor> SocketPair() = 0;

  // The transport over a connected socket, which any scheduler may have made.
  virtual std::unique_ptr<Transport> Open(Descriptor socket, bool takes_descriptors) = 0;

 protected:
  ~Network() = default;
};

}  // namespace objwire::io
