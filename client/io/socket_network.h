// The operating system's network: Unix and TCP sockets.
#pragma once

#include "objwire/client/io/network.h"
#include "objwire/client/io/reactor.h"

namespace objwire::io {

class SocketNetwork final : public Network {
 public:
  SocketNetwork(Scheduler& scheduler, Reactor& reactor)
      : scheduler_(scheduler), reactor_(reactor) {}

  std::function<void()> Dial(const Address& address, bool insecure, Clock::duration timeout,
                             std::function<void(Result<Descriptor>)> done) override;
  std::shared_ptr<Listener> Listen(const Address& address, bool insecure) override;
  std::pair<Descriptor, Descriptor> SocketPair() override;
  std::unique_ptr<Transport> Open(Descriptor socket, bool takes_descriptors) override;

 private:
  Scheduler& scheduler_;
  Reactor& reactor_;
};

}  // namespace objwire::io
