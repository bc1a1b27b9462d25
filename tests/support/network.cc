#include "objwire/tests/support/network.h"

#include <thread>

#include "objwire/client/cli/authority.h"

namespace objwire::testing {
namespace {

constexpr const char* kToken = "test-token";

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  for (const auto give_up = Clock::now() + kPatience; !condition();
       std::this_thread::sleep_for(1ms)) {
    if (Clock::now() > give_up) return false;
  }
  return true;
}

void Latch::Open() {
  const std::lock_guard lock(mutex_);
  open_ = true;
  opened_.notify_all();
}

bool Latch::Wait(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return opened_.wait_for(lock, stop, kPatience, [this] { return open_; });
}

Builder<void> FreshClass() {
  static std::atomic<int> count = 0;
  return Define("Fresh" + std::to_string(++count));
}

Ref Instance(Class cls) { return cls.Send<Ref, "new">(); }

std::ostream& operator<<(std::ostream& out, Route route) {
  return out << std::array{"Direct", "Relayed", "RelayedOverTls"}.at(static_cast<int>(route));
}

Network::Network()
    : ca_(cli::CreateAuthority(folder_.Path("ca"))),
      identity_(cli::IssueIdentity(folder_.Path("ca"), "broker", {"127.0.0.1"})) {
  StartBroker();
}

void Network::StartBroker(NodeOptions options) {
  options.token = kToken;
  options.identity_file = identity_;
  broker_.emplace(std::vector{unix_address_, tcp_address_, tls_address_}, std::move(options));
  tls_address_ = broker_->addresses().at(2);
  tcp_address_ = broker_->addresses().at(1);
}

NodeOptions Network::Options() const {
  return {.broker = std::array{unix_address_, tcp_address_, tls_address_}.at(
              static_cast<int>(GetParam())),
          .token = kToken,
          .ca_file = ca_,
          .call_timeout = kPatience};
}

std::unique_ptr<Process> Network::StartDemo(const std::string& name, bool replica) const {
  std::vector<std::string> command = {
      "examples/objwire-demo", "--broker", Options().broker, "--ca", ca_, "--name", name};
  if (replica) command.emplace_back("--replica");
  auto demo =
      std::make_unique<Process>(command, std::vector{std::string("OBJWIRE_TOKEN=") + kToken});
  demo->ReadLine();
  return demo;
}

Network::Pair Network::Serve(Class cls, std::optional<NodeOptions> server_options,
                             std::optional<NodeOptions> client_options) const {
  Pair pair{Node::Connect(std::move(server_options).value_or(Options())),
            Node::Connect(std::move(client_options).value_or(Options())), Instance(cls)};
  pair.lease = pair.server.Publish(cls.name(), pair.object);
  pair.proxy = pair.client.Lookup(cls.name());
  return pair;
}

}  // namespace objwire::testing
