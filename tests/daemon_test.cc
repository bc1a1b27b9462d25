// objwired as an operator meets it: files, signals, logs, metrics and limits of the system.
#include <httplib.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include <list>
#include <nlohmann/json.hpp>
#include <sstream>

#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Daemon : public ::testing::Test {
 protected:
  void Configure(const std::string& text) const {
    folder_.Write("objwired.toml", "listen = [\"" + address_ + "\"]\n" + text);
  }
  void Start(const std::string& text, const std::vector<std::string>& environment = {}) {
    Configure(text);
    broker_.emplace(
        std::vector<std::string>{"sh", "-c", R"(exec broker/objwired --config "$0" 2>"$1")",
                                 folder_.Path("objwired.toml"), folder_.Path("log")},
        environment);
    broker_->ReadLine();
  }
  std::string Log() const { return ReadFile(folder_.Path("log")); }
  bool Logs(const std::string& part) const {
    return Eventually([&] { return Log().find(part) != std::string::npos; });
  }
  Outcome Check(const std::string& config) const {
    return Process({"broker/objwired", "--check", "--config", folder_.Write("check.toml", config)},
                   {}, true)
        .Wait();
  }
  Node Join(const std::string& token = "") const {
    return Node::Connect({.broker = address_, .token = token});
  }

  TemporaryFolder folder_;
  const std::string address_ = "unix://" + folder_.Path("socket");
  std::optional<Process> broker_;
};

TEST_F(Daemon, CheckNamesEachSlipWithItsLine) {
  folder_.Write("bad-action.toml", "[[allow]]\nwho = ['*']\nnames = ['a']\nactions = ['cal']\n");
  folder_.Write("bad-key.toml", "[[allow]]\nwho = ['*']\nname = ['a']\n");
  folder_.Write("bad-who.toml", "[[allow]]\nwho = ['alice']\n");
  const std::pair<const char*, const char*> slips[] = {
      {"\nlisen = []", "check.toml:2: unknown key lisen"},
      {"[log]\nlisten = []", "unknown key log.listen; the keys here are format, level"},
      {"listen = 'tcp://127.0.0.1:1'", "listen: it must be a list"},
      {"listen = ['http://x']", "must be unix:///path"},
      {"listen = ['tcp://127.0.0.1:0']", "needs a token"},
      {"insecure = true\nlisten = [", "check.toml:2:"},
      {"[limits]\nmax_logins = 0", "limits.max_logins: it must be at least 1"},
      {"[limits]\ndrain_timeout = 5", "a time in quotes"},
      {"[tokens]\nci = 'absent'", "absent cannot be read"},
      {"[metrics]\nlisten = '9400'", "host:port"},
      {"plugins = ['absent.so']", "cannot read the plug-in"},
      {"[cluster]\netcd = ['http://192.0.2.1:2379']", "is not encrypted"},
      {"[cluster]\netcd = ['https://a:1']\netcd_ca = 'absent.pem'", "absent.pem cannot be read"},
      {"[cluster]\netcd = ['https://a:1']\netcd_certificate = 'bad-key.toml'",
       "cannot read a certificate for etcd"},
      {"policy = 'bad-action.toml'", R"(bad-action.toml:4: allow.actions: "cal" is none of)"},
      {"policy = 'bad-key.toml'", "unknown key allow.name"},
      {"policy = 'bad-who.toml'", "is no identity"}};
  for (const auto& [config, message] : slips) {
    const Outcome outcome = Check(config);
    EXPECT_EQ(outcome.status, 2) << config;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_EQ(Check("\xef\xbb\xbf# saved on Windows\r\n\r\n[log]\r\nformat = 'json'\r\n").out,
            "ok\n");
}

TEST_F(Daemon, ReloadIsAllOrNothingSaysWhatNeedsARestartAndLogsNoSecret) {
  const std::string tokens = "[tokens]\nci = 'ci'\n";
  const auto grant = [this](const std::string& names) {
    folder_.Write("policy.toml",
                  "[[allow]]\nwho = ['token:ci']\nactions = ['lookup']\nnames = [" + names + "]");
  };
  folder_.Write("ci", "first-secret\n");
  grant("'a'");
  Start("policy = 'policy.toml'\n" + tokens);
  Node ci = Join("first-secret");
  EXPECT_ERROR(kDenied, "token:ci", ci.Lookup("b"));

  grant("'a', 'b'");
  Configure("policy = 'policy.toml'\ntypo = 1\n" + tokens);
  broker_->Signal(SIGHUP);
  ASSERT_TRUE(Logs("the reload has changed nothing"));
  EXPECT_ERROR(kDenied, "token:ci", ci.Lookup("b"));

  Configure("policy = 'policy.toml'\nio_threads = 3\n" + tokens);
  broker_->Signal(SIGHUP);
  ASSERT_TRUE(Logs("the change to io_threads needs a restart"));
  EXPECT_ERROR(kNoSuchName, "b", ci.Lookup("b"));

  folder_.Write("ci", "second-secret\n");
  broker_->Signal(SIGHUP);
  EXPECT_TRUE(
      Eventually([&] { return Failed(Try([&] { ci.Lookup("b"); }), Code::kDenied, "token"); }));
  EXPECT_THAT(Log(), Not(HasSubstr("-secret")));
}

TEST_F(Daemon, LogsJsonServesMetricsAndTellsSystemd) {
  const io::Descriptor systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un path{.sun_family = AF_UNIX};
  folder_.Path("notify").copy(path.sun_path, sizeof path.sun_path - 1);
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<sockaddr*>(&path), sizeof path), 0);
  Start("[log]\nformat = 'json'\n[metrics]\nlisten = '127.0.0.1:0'",
        {"NOTIFY_SOCKET=" + folder_.Path("notify")});
  httplib::Client http(broker_->ReadAddress());
  std::array<char, 64> notice{};
  recv(systemd.get(), notice.data(), notice.size() - 1, 0);
  EXPECT_STREQ(notice.data(), "READY=1");

  Node node = Join();
  const Handle publication = node.Publish(R"(quote"back\slash)", Instance(Class::Root()));
  EXPECT_ERROR(kNoSuchName, "", node.Lookup("absent"));
  EXPECT_EQ(http.Get("/health")->body, "ok\n");
  EXPECT_THAT(
      http.Get("/metrics")->body,
      ::testing::AllOf(HasSubstr("\nobjwire_connections 1\n"), HasSubstr("\nobjwire_names 1\n"),
                       HasSubstr("\nobjwire_calls_total 2\n"),
                       HasSubstr("errors_total{code=\"no_such_name\"} 1\n")));
  std::istringstream lines(Log());
  std::string messages;
  for (std::string line; std::getline(lines, line);)
    messages += nlohmann::json::parse(line).at("message").get<std::string>();
  EXPECT_THAT(messages, HasSubstr("published quote\"back"));
}

TEST_F(Daemon, PlugInRunsInTheBrokerAsAFullNode) {
  Start("plugins = ['" + std::filesystem::absolute("tests/hosted.so").string() + "']");
  const Process demo({"examples/objwire-demo", "--broker", address_});
  demo.ReadLine();
  Node node = Join();
  EXPECT_EQ((node.Lookup("host").Send<int, "pid">()), broker_->id());
  EXPECT_EQ((node.Lookup("host").Send<int, "demoPid">()), demo.id());
  EXPECT_FALSE((node.Lookup("host").Send<bool, "blocksTerm">()));
  broker_->Signal(SIGTERM);
  EXPECT_EQ(broker_->Wait().status, 0);
}

TEST_F(Daemon, LogThatNobodyReadsLosesLinesAndStopsNothing) {
  Configure("[metrics]\nlisten = '127.0.0.1:0'");
  Process broker(
      {"sh", "-c", R"(exec broker/objwired --config "$0" 2>&1)", folder_.Path("objwired.toml")});
  broker.ReadLine();
  httplib::Client http(broker.ReadAddress());
  Node node = Join();
  const Ref object = Instance(Pinger());
  for (int i = 0; i < 12'000; ++i) node.Publish("logged", object).Reset();
  EXPECT_TRUE(Join().Names().empty());
  EXPECT_THAT(http.Get("/metrics")->body,
              ::testing::ContainsRegex("\nobjwire_log_lines_dropped_total [1-9]"));
  broker.Signal(SIGTERM);
  siginfo_t end{};
  ASSERT_EQ(waitid(P_PID, broker.id(), &end, WEXITED | WNOWAIT), 0);  // The pipe is still full.
  EXPECT_EQ(broker.Wait().status, 0);
}

TEST_F(Daemon, OutOfDescriptorsItServesWhomItHasAndAcceptsAgainLater) {
  Start("");
  Node early = Join();
  const rlimit few{48, 48};
  ASSERT_EQ(prlimit(broker_->id(), RLIMIT_NOFILE, &few, nullptr), 0);
  std::list<RawSocket> crowd;
  for (int i = 0; i < 64; ++i) crowd.push_back(RawSocket::Connect(address_));
  ASSERT_TRUE(Logs("cannot accept"));
  EXPECT_TRUE(early.Names().empty());
  EXPECT_EQ(Log().find("cannot accept"), Log().rfind("cannot accept"));
  crowd.clear();
  EXPECT_TRUE(Join().Names().empty());
}

TEST_F(Daemon, TermRefusesNewCallsFinishesRunningOnesAndLeavesAStuckOne) {
  Start("[limits]\ndrain_timeout = '3s'");
  Latch started;
  Latch release;
  Node server = Node::Connect({.broker = address_, .direct = false});
  const Class cls = FreshClass()
                        .Calls(Concurrency::kConcurrent)
                        .Method("ping", [] {})
                        .Method("stuck", [](const std::stop_token& stop) { Latch().Wait(stop); })
                        .Method("slow", [&] { return started.Open(), release.Wait(); })
                        .Method("me", [](Self self) { return self.ref(); });
  const Handle publication = server.Publish("worker", Instance(cls));
  Node client = Join();
  const Ref worker = client.Lookup("worker").Send<Ref, "me">();
  Future<void> stuck = worker.SendAsync<void, "stuck">();
  Future<bool> slow = worker.SendAsync<bool, "slow">();
  ASSERT_TRUE(started.Wait());
  broker_->Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return !worker.TrySend<void, "ping">().ok(); }));
  EXPECT_FALSE((worker.TrySend<void, "ping">().error().may_have_run()));
  release.Open();
  EXPECT_TRUE(slow.Get());
  EXPECT_EQ(broker_->Wait().status, 0);
  EXPECT_ERROR(kPeerLost, "may have run", stuck.Get());
}

}  // namespace
}  // namespace objwire::testing
