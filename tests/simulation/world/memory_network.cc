#include "objwire/tests/simulation/world/memory_network.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

namespace objwire::simulation {
namespace {

// 0 if the descriptor is not open.
ino_t InodeOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

class MemoryNetwork::Listener final : public io::Listener,
                                      public std::enable_shared_from_this<Listener> {
 public:
  Listener(io::Scheduler& scheduler, io::Address address)
      : scheduler_(scheduler), address_(std::move(address)) {}

  const io::Address& address() const override { return address_; }
  void Start(std::function<void(io::Accepted)> accepted) override {
    accepted_ = std::move(accepted);
  }
  void Close() override { accepted_ = nullptr; }

  bool listening() const { return static_cast<bool>(accepted_); }
  void Accept(io::Descriptor socket) {
    const std::string place = "place " + std::to_string(++arrivals_);
    const bool local = address_.scheme == io::Address::Scheme::kUnix;
    const auto peer = std::make_shared<io::Accepted>(
        std::move(socket), place, place, local ? std::optional(geteuid()) : std::nullopt);
    scheduler_.RunOnIoThread([self = shared_from_this(), peer] {
      if (self->listening()) self->accepted_(std::move(*peer));
    });
  }

 private:
  io::Scheduler& scheduler_;
  const io::Address address_;
  std::function<void(io::Accepted)> accepted_;
  int arrivals_ = 0;
};

std::shared_ptr<io::Listener> MemoryNetwork::Listen(io::Scheduler& scheduler,
                                                    const io::Address& address) {
  auto listener = std::make_shared<Listener>(scheduler, address);
  listeners_[address.ToString()] = listener;
  return listener;
}

Result<io::Descriptor> MemoryNetwork::Connect(const io::Address& address) {
  const std::shared_ptr<Listener> listener = listeners_[address.ToString()].lock();
  if (listener == nullptr || !listener->listening())
    return Error(Code::kUnreachable, "cannot reach " + address.ToString());
  auto [near, far] = SocketPair();
  listener->Accept(std::move(far));
  return std::move(near);
}

std::pair<io::Descriptor, io::Descriptor> MemoryNetwork::SocketPair() {
  const auto make_pipe = [this] {
    return std::make_shared<Pipe>(std::size_t{4096} << (2 * world_.Below(5)));
  };
  const End end = connections_.emplace_back(End{make_pipe(), make_pipe()});
  std::array<int, 2> numbers{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()) != 0)
    throw Error(Code::kOverloaded, "descriptors have run out");
  unopened_[InodeOf(numbers[0])] = {end, numbers[0]};
  unopened_[InodeOf(numbers[1])] = {{end.out, end.in}, numbers[1]};
  return {io::Descriptor(numbers[0]), io::Descriptor(numbers[1])};
}

std::unique_ptr<io::Transport> MemoryNetwork::Open(SimulatedScheduler& scheduler,
                                                   io::Descriptor socket) {
  const End end = unopened_.extract(InodeOf(socket.get())).mapped().end;
  return std::make_unique<MemoryTransport>(world_, scheduler, end.in, end.out);
}

bool MemoryNetwork::CloseDroppedSockets() {
  std::vector<End> dropped;
  std::erase_if(unopened_, [&dropped](const auto& entry) {
    if (InodeOf(entry.second.number) == entry.first) return false;
    dropped.push_back(entry.second.end);
    return true;
  });
  for (const End& end : dropped) {
    end.in->closed = end.out->closed = true;
    end.in->descriptors.clear();
  }
  return !dropped.empty();
}

void MemoryNetwork::CutOne() {
  std::erase_if(connections_, [](const End& end) { return end.in->closed; });
  if (connections_.empty()) return;
  const End& victim = connections_[world_.Below(connections_.size())];
  for (Pipe* pipe : {victim.in.get(), victim.out.get()}) {
    pipe->bytes.resize(pipe->read + world_.Below(pipe->size() + 1));
    pipe->closed = true;
  }
}

}  // namespace objwire::simulation
