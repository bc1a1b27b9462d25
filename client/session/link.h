// A Session on a socket.
#pragma once

#include <functional>
#include <memory>

#include "objwire/client/session/session.h"

namespace objwire::session {

class Link;

// All run under the baton, and are dropped when the link ends.
struct LinkEvents {
  std::function<void(Link&)> opened;
  std::function<void(Link&, const Error&)> ended;
  std::function<void(const wire::Introduce&, io::Descriptor)> introduced;
};

class Link : public Session {
 public:
  static std::shared_ptr<Link> Make(std::shared_ptr<calls::Context> context, io::Descriptor socket,
                                    SessionOptions options, LinkEvents events);

  // Leader only. From here the link keeps itself alive until it ends.
  virtual void Run() = 0;

  // Whether the socket has taken all that was written to it.
  virtual bool flushed() const = 0;

  // Passes `socket` to the peer. For one thread at a time.
  virtual void Introduce(const wire::Introduce& introduction, io::Descriptor socket) = 0;

 protected:
  using Session::Session;
};

}  // namespace objwire::session
