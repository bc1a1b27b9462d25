// The listeners and connections of a World.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "objwire/tests/simulation/world/memory_transport.h"

namespace objwire::simulation {

// Until it is opened, each end of a connection is represented by a real descriptor, so that nodes
// can hand it around as they do a socket. No byte passes through that.
class MemoryNetwork {
 public:
  explicit MemoryNetwork(World& world) : world_(world) {}

  // Breaks a random connection, if there is one. Each direction loses the end of what is under way.
  void CutOne();

  std::shared_ptr<io::Listener> Listen(io::Scheduler& scheduler, const io::Address& address);
  Result<io::Descriptor> Connect(const io::Address& address);
  std::pair<io::Descriptor, io::Descriptor> SocketPair();
  std::unique_ptr<io::Transport> Open(SimulatedScheduler& scheduler, io::Descriptor socket);
  // Closes the ends whose descriptors were dropped unopened. False if there is none.
  bool CloseDroppedSockets();

 private:
  class Listener;
  struct End {
    std::shared_ptr<Pipe> in;
    std::shared_ptr<Pipe> out;
  };
  struct Unopened {
    End end;
    int number;  // Of its descriptor.
  };

  World& world_;
  std::map<std::string, std::weak_ptr<Listener>> listeners_;
  std::map<ino_t, Unopened> unopened_;
  std::vector<End> connections_;
};

}  // namespace objwire::simulation
