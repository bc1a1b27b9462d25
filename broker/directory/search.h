// One lookup of a name: among this broker's clients, or else at the broker that holds it.
#pragma once

#include "objwire/broker/directory/directory.h"

namespace objwire::broker {

// Nothing here blocks. One of its steps runs at a time, on any thread.
class Search : public std::enable_shared_from_this<Search> {
 public:
  using Finished = std::function<void(const Result<Directory::Found>&)>;
  struct Sources {
    std::shared_ptr<calls::NodeContext> context;
    std::shared_ptr<Directory> directory;
    std::shared_ptr<Registry> registry;
    std::shared_ptr<const OtherBrokers> brokers;
  };

  static void Start(Sources sources, std::string name, Finished done);
  Search(Sources sources, std::string name, Finished done)
      : sources_(std::move(sources)), name_(std::move(name)), done_(std::move(done)) {}

 private:
  void Continue(const std::vector<Claimant>& claimants);
  void TryAgain(Error failure);

  const Sources sources_;
  const std::string name_;
  const Finished done_;
  // A name that is held but cannot be reached is likely on its way to another broker.
  const Clock::time_point give_up_ = io::Now() + Directory::kResolvePatience;
  Clock::duration pause_{};
  bool fresh_ = false;  // It has asked the registry itself.
};

}  // namespace objwire::broker
