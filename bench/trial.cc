#include "objwire/bench/trial.h"

#include <csignal>
#include <iostream>

#include "objwire/bench/bulk.h"
#include "objwire/bench/delay.h"
#include "objwire/bench/scale.h"
#include "objwire/bench/watches.h"
#include "objwire/bench/workloads.h"
#include "objwire/broker/broker.h"
#include "objwire/broker/heap.h"
#include "objwire/client/cli/authority.h"

namespace objwire::bench {
namespace {

constexpr const char* kToken = "bench";

void Serve(const std::string& address) {
  std::cout << address << '\n' << std::flush;
  WaitForTermination();
}

}  // namespace

void Check(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "objwire-bench: " << what << '\n';
  std::_Exit(1);
}

int Play(Part part) {
  NodeOptions& options = part.options;
  options.token = kToken;
  if (part.role == "broker") {
    broker::UseOneArena();
    broker::Settings settings{.listen = {options.broker}, .node = options};
    if (!part.etcd.empty()) settings.etcd.endpoints = {part.etcd};
    const broker::Broker broker(settings);
    Serve(broker.addresses().front());
  } else if (part.role == "listener" || part.role == "service") {
    const bool listens = part.role == "listener";
    Node node = listens ? Node::Listen(options.broker, options) : Node::Connect(options);
    const Handle publication = node.Publish("bench", NewService());
    Serve(listens ? node.addresses().front() : options.broker);
  } else if (part.role.starts_with("subscriber ")) {
    Subscribe(part.role, options);
  } else if (part.role == "delay") {
    RelayWithDelay(options.broker);
  } else if (part.role == "owner") {
    OwnManyNames(options);
  } else {
    Help(part.role, options);
  }
  return 0;
}

Stage::Stage(const std::string& transport, std::size_t largest_message)
    : options{.broker = "tcp://127.0.0.1:0", .token = kToken} {
  options.max_message_bytes = std::max(options.max_message_bytes, largest_message);
  if (transport == "unix" || transport == "local")
    options.broker = "unix://" + folder_.Path("socket");
  if (transport == "tls") {
    options.broker = "tls://127.0.0.1:0";
    options.ca_file = cli::CreateAuthority(folder_.Path());
    certificate_ = cli::IssueCertificate(folder_.Path(), "bench", {"127.0.0.1"});
  }
  if (transport == "cluster") etcd_.emplace();
  const bool brokered = transport == "local" || transport == "relay" || etcd_;
  const std::string any_address = options.broker;
  options.broker = Start(brokered ? "broker" : "listener", any_address);
  if (etcd_) far_broker = Start("broker", any_address);
  if (brokered) Start("service", etcd_ ? far_broker : options.broker);
  for (const testing::Process& child : children_) processes.push_back(child.id());
  if (transport == "far") options.broker = Start("delay", options.broker);
}

// All stop first, so that none of them lives to report the loss of another.
Stage::~Stage() {
  for (const testing::Process& child : children_) child.Signal(SIGSTOP);
}

std::string Stage::Start(const std::string& role, const std::string& address) {
  return children_
      .emplace_back(std::vector<std::string>{
          "/proc/self/exe", "--role", role, "--address", address, "--certificate", certificate_,
          "--ca", options.ca_file, "--max-message", std::to_string(options.max_message_bytes),
          "--etcd", etcd_ ? etcd_->url() : ""})
      .ReadLine();
}

testing::Process& Stage::StartHelper(const std::string& role) {
  Start(role, options.broker);
  return children_.back();
}

}  // namespace objwire::bench
