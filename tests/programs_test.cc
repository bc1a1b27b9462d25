// The command-line contracts and the examples, through real processes.
#include <csignal>
#include <filesystem>
#include <map>

#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* kBroker = "broker/objwired";
constexpr const char* kCli = "client/cli/objwire";

// A broker with no options, whose per-user socket is in a folder of the test's.
class Programs : public ::testing::Test {
 protected:
  Programs() {
    address_ = broker_.ReadAddress();
    demo_.ReadLine();
  }

  Outcome Run(const Words& command) const { return Process(command, environment_, true).Wait(); }
  Outcome Cli(Words words) const {
    words.insert(words.begin(), kCli);
    return Run(words);
  }
  std::string Call(Words words) const {
    words.insert(words.begin(), "call");
    const Outcome outcome = Cli(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out.substr(0, outcome.out.find_last_of('\n'));
  }
  static ::testing::AssertionResult Fails(const Outcome& outcome, int status,
                                          const std::string& part) {
    if (outcome.status == status && outcome.out.empty() &&
        outcome.err.find(part) != std::string::npos)
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "status " << outcome.status << ", output "
                                         << outcome.out << ", errors " << outcome.err;
  }

  TemporaryFolder folder_;
  Words environment_ = {"XDG_RUNTIME_DIR=" + folder_.Path(), "OBJWIRE_BROKER=", "OBJWIRE_TOKEN="};
  Process broker_{{kBroker, "--quiet"}, environment_};
  Process demo_{{"examples/objwire-demo"}, environment_};
  std::string address_;
};

TEST_F(Programs, ListDescribeWaitAndCall) {
  EXPECT_EQ(Cli({"list"}).out, "demo\n");
  EXPECT_THAT(Cli({"describe", "demo"}).out, HasSubstr("add:to: (a: int64, b: int64) -> int64"));
  EXPECT_EQ(Cli({"wait", "--timeout", "20s", "demo"}).status, 0);
  EXPECT_EQ(Call({"demo", "add:to:", "2", "-7"}), "-5");
  EXPECT_EQ(Call({"--timeout=20s", "demo", "divide:by:", "3", "2"}), "1.5");
  EXPECT_EQ(Call({"demo", "pid"}), std::to_string(demo_.id()));
  EXPECT_EQ(Call({"demo", "sleep:", "1"}), "1");
  EXPECT_EQ(Call({"demo", "newCounter"}), R"({"$object":"Counter"})");
  EXPECT_EQ(Call({"--oneway", "demo", "increment"}), "");
  EXPECT_TRUE(Eventually([this] { return Call({"demo", "count"}) == "1"; }));
}

TEST_F(Programs, OnewayCallThatHasNotArrivedByTheDeadlineIsAFailure) {
  Latch release;
  Node owner = Node::Connect({.broker = address_});
  const Class frozen = FreshClass().Method("note", [] {});
  const Handle publication = owner.Publish("frozen", Instance(frozen));
  // The barrier behind the call is held up, as it would be behind data on a slow link.
  const Handle slow =
      Interpose(frozen, "objwire.ping", When::kBefore, [&](Invocation&) { release.Wait(); });
  const Handle busy =
      Interpose(frozen, "note", When::kBefore, [&](Invocation&) { release.Wait(); });
  EXPECT_TRUE(Fails(Cli({"call", "--oneway", "--timeout", "2s", "frozen", "note"}), 5,
                    "had not all arrived"));
  release.Open();
}

TEST_F(Programs, JsonRoundTripsExactly) {
  for (const char* json :
       {"9223372036854775807", "-9223372036854775808", "18446744073709551615", "9007199254740993",
        "1", "1.0", "-0.0", "0.1", "1e+300", "null", "[1,[true,\"é\"]]", R"({"z":1,"a":{}})",
        R"({"$bytes":"AP8="})", R"({"$float":"NaN"})", R"({"$float":"-Infinity"})",
        R"({"$map":[[1,2]]})", R"("\u001b[2J\u009b")"}) {
    EXPECT_EQ(Call({"demo", "echo:", json}), json);
  }
  EXPECT_EQ(Call({"demo", "echo:", "--bare word"}), "\"--bare word\"");
}

struct Setting {
  float level = 0;
  std::map<int, std::string> labels;
};
OBJWIRE_STRUCT(Setting, level, labels)

TEST_F(Programs, ArgumentsAreReadAgainstTheSignature) {
  Node node = Node::Connect({.broker = address_});
  const Handle publication = node.Publish(
      "typed", Instance(FreshClass()
                            .Method("text:", [](std::string text) { return text; })
                            .Method("set:", [](Setting setting) { return setting; })
                            .Method("deny", [] { throw Error(Code::kDenied, "no"); })
                            .Method("shed", [] { throw Error(Code::kOverloaded, "busy"); })));
  EXPECT_THAT(Cli({"describe", "typed"}).out,
              HasSubstr("Setting {level: float, labels: map<int32, string>}"));
  EXPECT_EQ(Call({"typed", "text:", "007"}), "\"007\"");
  EXPECT_EQ(Call({"typed", "text:", "\"a\\tb\""}), "\"a\\tb\"");
  EXPECT_EQ(Call({"typed", "set:", R"({"labels": {"3": "c"}, "level": 0.1})"}),
            R"({"level":0.1,"labels":{"$map":[[3,"c"]]}})");
  EXPECT_TRUE(Fails(Cli({"call", "typed", "set:", R"({"level": 1, "labels": {}, "levle": 2})"}), 2,
                    "no field \"levle\""));
  EXPECT_TRUE(Fails(Cli({"call", "typed", "deny"}), 6, "no"));
  EXPECT_TRUE(Fails(Cli({"call", "typed", "shed"}), 7, "busy"));
}

TEST_F(Programs, EachFailureHasItsExitStatusAndPrintsNoResult) {
  EXPECT_TRUE(Fails(Cli({"call", "demo", "fail:", "oh\x1b no"}), 1, "oh\\x1b no"));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "divide:by:", "1", "0"}), 1, "division by zero"));
  EXPECT_TRUE(Fails(Cli({"frobnicate"}), 2, "--help"));
  EXPECT_TRUE(Fails(Cli({"call", "--timeout", "soon", "demo", "count"}), 2, "--timeout"));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "add:to:", "2"}), 2, "takes 2 arguments"));
  EXPECT_TRUE(Fails(Cli({"call", "--oneway", "demo", "add:to:", "2", "2.5"}), 2, "argument 2"));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "echo:", "18446744073709551616"}), 2, "too large"));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "echo:", "{\"a\": }"}), 2, "at byte 7"));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "echo:", std::string(100'000, '[')}), 2, "nested"));
  EXPECT_TRUE(
      Fails(Cli({"call", "demo", "add:to:", "0", "9007199254740993.0"}), 2, "digits alone"));
  EXPECT_TRUE(Fails(Cli({"call", "absent", "count"}), 3, "\"absent\""));
  EXPECT_TRUE(Fails(Cli({"call", "demo", "dealloc"}), 3, "exports no selector dealloc"));
  EXPECT_TRUE(
      Fails(Cli({"--broker", "unix://" + folder_.Path("none"), "list"}), 4, "cannot reach"));
  EXPECT_TRUE(
      Fails(Cli({"call", "--timeout", "500ms", "demo", "sleep:", "600000"}), 5, "deadline"));
  EXPECT_TRUE(Fails(Cli({"wait", "--timeout", "50ms", "absent"}), 5, "deadline"));
  EXPECT_EQ(Call({"demo", "count"}), "0");
}

TEST_F(Programs, TcpNeedsATokenWhoseFileMayBeSavedAnyWay) {
  EXPECT_TRUE(Fails(Run({kBroker, "--listen", "tcp://127.0.0.1:0"}), 2, "--token-file"));
  EXPECT_TRUE(Fails(Run({kBroker, "--token-file", folder_.Write("empty", "\r\n")}), 2, "is empty"));
  EXPECT_TRUE(
      Fails(Run({kBroker, "--token-file", folder_.Write("two", "a\nb\n")}), 2, "one token"));
  EXPECT_TRUE(Fails(Run({kBroker, "--token-file",
                         folder_.Write("wide", std::string("\xff\xfe"
                                                           "a\0",
                                                           4))}),
                    2, "UTF-8"));
  const Process broker({kBroker, "--quiet", "--listen", "tcp://127.0.0.1:0", "--token-file",
                        folder_.Write("token", "\xef\xbb\xbf\r\n secret\r\n\r\n")});
  const std::string address = broker.ReadAddress();
  EXPECT_TRUE(Fails(Cli({"--broker", address, "list"}), 6, "token"));
  EXPECT_EQ(Process({kCli, "list", "--broker", address}, {"OBJWIRE_TOKEN=secret"}).Wait().status,
            0);
}

TEST_F(Programs, TwoCommandsSetUpMutualTls) {
  const auto made = [this](const Words& words) {
    const std::string line = Cli(words).out;
    return line.substr(0, line.find('\n'));
  };
  const std::string ca = made({"ca", "create", folder_.Path("ca")});
  const std::string own = made(
      {"ca", "issue", "--host", "localhost", "--host", "127.0.0.1", folder_.Path("ca"), "broker"});
  const Process broker(
      {kBroker, "--quiet", "--listen", "tls://127.0.0.1:0", "--ca", ca, "--certificate", own});
  const std::string line = broker.ReadLine();
  const std::string address = "tls://localhost" + line.substr(line.rfind(':'));
  EXPECT_TRUE(Fails(Cli({"--broker", address, "--ca", ca, "list"}), 6, "certificate is needed"));
  EXPECT_EQ(Cli({"--broker", address, "--ca", ca, "--certificate",
                 made({"ca", "issue", folder_.Path("ca"), "user"}), "list"})
                .status,
            0);
}

TEST_F(Programs, BrokerKeepsItsSocketPrivateRefusesATwinAndReplacesAStaleOne) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(folder_.Path("objwire")).permissions(), perms::owner_all);
  EXPECT_TRUE(Fails(Run({kBroker}), 4, "another process is listening"));
  broker_.Signal(SIGKILL);
  broker_.Wait();
  Process successor({kBroker, "--quiet"}, environment_);
  EXPECT_EQ(Cli({"wait", "demo"}).status, 0);
  for (Process* process : {&demo_, &successor}) {
    process->Signal(SIGTERM);
    EXPECT_EQ(process->Wait().status, 0);
  }
}

TEST_F(Programs, LifeCycleExamplePrintsItsGoldenOutput) {
  EXPECT_EQ(Run({"examples/life_cycle_example"}).out, ReadFile("examples/life_cycle/expected.txt"));
}

TEST_F(Programs, LabExamplePrintsItsGoldenOutput) {
  const Process server({"examples/lab_server"}, environment_);
  EXPECT_EQ(Run({"examples/lab_client"}).out, ReadFile("examples/lab/expected.txt"));
}

TEST_F(Programs, DemoClientRuns) {
  EXPECT_THAT(Run({"examples/demo_client"}).out,
              HasSubstr("2 3 -> 5\na new counter, incremented twice -> 2\n"));
}

TEST_F(Programs, ReadmeExampleRunsAsPrinted) {
  const Process server({"examples/hello_server"}, environment_);
  ASSERT_EQ(Cli({"wait", "greeter"}).status, 0);
  EXPECT_EQ(Run({"examples/hello_client"}).out, "Hello world\n");
  EXPECT_EQ(Call({"greeter", "greet:", "shell"}), "\"Hello shell\"");
}

}  // namespace
}  // namespace objwire::testing
