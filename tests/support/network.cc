#include "objwire/tests/support/network.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include <iostream>
#include <thread>

#include "objwire/client/cli/authority.h"
#include "objwire/client/io/log.h"
#include "objwire/client/io/ring_transport.h"
#include "objwire/proto/frame.h"

namespace objwire::testing {
namespace {

constexpr const char* kToken = "test-token";
constexpr std::string_view kMoved = "has moved into shared memory";

// Keeps the library's log, and prints its warnings.
class Log final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  std::size_t Count(std::string_view part) {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(lines_, [part](const auto& line) { return line.contains(part); });
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string& line = lines_.emplace_back(message.payload.data(), message.payload.size());
    if (message.level >= spdlog::level::warn) std::cerr << "warning: " + line + "\n";
  }
  void flush_() override {}

  std::vector<std::string> lines_;
};

const auto kLog = [] {
  auto log = std::make_shared<Log>();
  spdlog::register_logger(std::make_shared<spdlog::logger>("objwire", log));
  return log;
}();

bool AllLinked(const std::vector<broker::Broker*>& brokers) {
  const std::string wanted = "\nobjwire_broker_links " + std::to_string(brokers.size() - 1) + "\n";
  return Eventually([&] {
    return std::ranges::all_of(brokers, [&wanted](const broker::Broker* broker) {
      return broker->Metrics().find(wanted) != std::string::npos;
    });
  });
}

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  for (const auto give_up = Clock::now() + kPatience; !condition();
       std::this_thread::sleep_for(1ms)) {
    if (Clock::now() > give_up) return false;
  }
  return true;
}

std::size_t CountLogged(std::string_view part) {
  io::LogFlush();
  return kLog->Count(part);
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

Class Pinger() {
  return FreshClass().Method("ping", [] { return 1; });
}

bool Answers(const Ref& proxy) { return proxy.TrySend<int, "ping">().ok(); }

std::ostream& operator<<(std::ostream& out, Route route) {
  return out << std::array{"Direct",         "SharedMemory",      "Relayed",
                           "RelayedOverTls", "DirectUnderPolicy", "AcrossBrokers"}
                    .at(static_cast<int>(route));
}

access::Rule Allow(const std::string& who, const std::vector<access::Action>& actions,
                   const std::string& names, const std::string& selectors) {
  access::Rule rule{{who}};
  for (const access::Action action : actions) {
    wire::Rights::Grant& grant = rule.grants.emplace_back();
    grant.set_action(action);
    grant.set_name(names);
    grant.set_selector(selectors);
  }
  return rule;
}

bool MoveToSharedMemory(const Node& holder, const Ref& proxy) {
  const std::size_t before = holder.Stats().shared_memory_connections;
  return Eventually([&] {
    // Long in both directions, as the refusal repeats the name, so that even a slow build is busy.
    for (int i = 0; i < 100; ++i)
      EXPECT_FALSE((proxy.TrySend<Value, "objwire.get:">(std::string(1000, 'x')).ok()));
    return holder.Stats().shared_memory_connections > before;
  });
}

std::string Hello(const std::string& token) {
  wire::Frame frame;
  frame.mutable_hello()->set_version(proto::kVersion);
  frame.mutable_hello()->set_token(token);
  return frame.SerializeAsString();
}

Network::Network()
    : ca_(cli::CreateAuthority(folder_.Path("ca"))),
      certificate_(cli::IssueCertificate(folder_.Path("ca"), "broker", {"127.0.0.1"})),
      moves_before_(CountLogged(kMoved)) {
  if (GetParam() == Route::kSharedMemory) {
    moving_at_once_ = Handle([usual = io::RingTransport::activity_to_move.exchange(0)] {
      io::RingTransport::activity_to_move = usual;
    });
  }
  if (GetParam() == Route::kAcrossBrokers) second_broker_.emplace(BrokerSettings());
  StartBroker();
}

Network::~Network() {
  if (GetParam() != Route::kSharedMemory || io::RingTransport::activity_to_move != 0) return;
  EXPECT_GT(CountLogged(kMoved), moves_before_) << "no connection was in shared memory";
}

broker::Settings Network::BrokerSettings() const {
  broker::Settings settings{.listen = {"tcp://127.0.0.1:0"},
                            .node = {.token = kToken,
                                     .ca_file = ca_,
                                     .certificate_file = certificate_,
                                     .silence_timeout = kNoHeartbeats}};
  if (GetParam() >= Route::kDirectUnderPolicy) {
    using wire::Rights;
    settings.policy = {Allow(
        "*", {Rights::LOOKUP, Rights::CALL, Rights::WATCH, Rights::PUBLISH, Rights::ADMINISTER},
        "**")};
  }
  if (GetParam() == Route::kAcrossBrokers)
    settings.etcd = {.endpoints = {Etcd::Shared().url()}, .prefix = folder_.Path()};
  return settings;
}

void Network::StartBroker(Timeout silence_timeout) {
  broker::Settings settings = BrokerSettings();
  settings.listen = {unix_address_, tcp_address_, tls_address_};
  settings.node.silence_timeout = silence_timeout;
  broker_.emplace(std::move(settings));

  if (second_broker_) {
    EXPECT_TRUE(AllLinked({&*broker_, &*second_broker_}));
  }
}

NodeOptions Network::NextOptions() const {
  NodeOptions options = Options();
  if (second_broker_ && joined_++ % 2 == 1) options.broker = second_broker_->addresses().at(0);
  return options;
}

NodeOptions Network::Options() const {
  return {.broker = direct()                               ? unix_address_
                    : GetParam() == Route::kRelayedOverTls ? tls_address_
                                                           : tcp_address_,
          .token = kToken,
          .ca_file = ca_,
          .shared_memory = GetParam() != Route::kDirect,
          .call_timeout = kPatience,
          .silence_timeout = kNoHeartbeats};
}

std::unique_ptr<Process> Network::StartDemo(const std::string& name, bool replica) const {
  std::vector<std::string> command = {
      "examples/objwire-demo", "--broker", NextOptions().broker, "--ca", ca_, "--name", name,
      "--silence-timeout",     "1h"};
  if (replica) command.emplace_back("--replica");
  auto demo =
      std::make_unique<Process>(command, std::vector{std::string("OBJWIRE_TOKEN=") + kToken});
  demo->ReadLine();
  return demo;
}

Network::Pair Network::Serve(Class cls, std::optional<NodeOptions> server_options,
                             std::optional<NodeOptions> client_options) const {
  Pair pair{Node::Connect(std::move(server_options).value_or(NextOptions())),
            Node::Connect(std::move(client_options).value_or(NextOptions())), Instance(cls)};
  pair.publication = pair.server.Publish(cls.name(), pair.object);
  pair.proxy = pair.client.Lookup(cls.name());
  if (GetParam() == Route::kSharedMemory && io::RingTransport::activity_to_move == 0) {
    EXPECT_TRUE(Eventually([&pair] {
      const NodeStats stats = pair.client.Stats();
      return stats.shared_memory_connections == stats.connections - 1;
    }));
  }
  return pair;
}

}  // namespace objwire::testing
