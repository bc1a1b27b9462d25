// A Session on a socket.
#pragma once

#include <functional>
#include <memory>

#include "objwire/client/io/tls.h"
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
  // `scheduler` does its I/O, and its baton is the one that is meant here. `tls` may be null.
  static std::shared_ptr<Link> Make(std::shared_ptr<calls::Context> context,
                                    io::Scheduler& scheduler, io::Descriptor socket,
                                    std::shared_ptr<io::TlsStream> tls, SessionOptions options,
                                    LinkEvents events);

  // From here the link keeps itself alive until it ends.
  virtual void Run() = 0;

  // Any thread. Tells the peer why, and ends the link as soon as its leader can.
  virtual void Cut(const Error& reason) = 0;
  // Whether it is open, and has not been cut.
  virtual bool usable() const = 0;

  // Bytes read and written so far.
  virtual std::pair<std::uint64_t, std::uint64_t> Traffic() const = 0;

  // Whether the socket has taken all that was written to it.
  virtual bool flushed() const = 0;

  // Passes `socket` to the peer. For one thread at a time.
  virtual void Introduce(const wire::Introduce& introduction, io::Descriptor socket) = 0;

 protected:
  using Session::Session;
};

}  // namespace objwire::session
