// objwire-bench: times calls between separate processes, with default settings.
#include <CLI/CLI.hpp>
#include <iostream>
#include <list>

#include "objwire/bench/dispatch.h"
#include "objwire/bench/meter.h"
#include "objwire/bench/workloads.h"
#include "objwire/broker/broker.h"
#include "objwire/client/cli/authority.h"
#include "objwire/client/cli/program.h"
#include "objwire/tests/support/process.h"

namespace objwire::bench {
namespace {

constexpr const char* kToken = "bench";

// The other processes are this program again. Each prints the address to connect to.
int PlayRole(const std::string& role, const std::string& address, const std::string& identity) {
  const NodeOptions options{.broker = address, .token = kToken, .identity_file = identity};
  if (role == "broker") {
    const broker::Broker broker({address}, options);
    std::cout << broker.addresses().front() << '\n' << std::flush;
    WaitForTermination();
    return 0;
  }

  Node node = role == "listener" ? Node::Listen(address, options) : Node::Connect(options);
  const Handle lease = node.Publish("bench", NewService());
  std::cout << (role == "listener" ? node.addresses().front() : address) << '\n' << std::flush;
  WaitForTermination();
  return 0;
}

void RunCase(const Workload& workload, const std::string& transport, double seconds) {
  const testing::TemporaryFolder folder;
  const bool brokered = transport == "local" || transport == "relay";
  NodeOptions options{.broker = "unix://" + folder.Path("socket"), .token = kToken};
  if (transport == "tcp" || transport == "relay") options.broker = "tcp://127.0.0.1:0";
  std::string identity;
  if (transport == "tls") {
    options.broker = "tls://127.0.0.1:0";
    options.ca_file = cli::CreateAuthority(folder.Path());
    identity = cli::IssueIdentity(folder.Path(), "bench", {"127.0.0.1"});
  }
  std::list<testing::Process> processes;
  std::vector<pid_t> ids;
  for (const char* role : brokered ? std::vector{"broker", "service"} : std::vector{"listener"}) {
    testing::Process& process = processes.emplace_back(std::vector<std::string>{
        "/proc/self/exe", "--role", role, "--address", options.broker, "--identity", identity});
    options.broker = process.ReadLine();
    ids.push_back(process.id());
  }
  Node node = Node::Connect(options);
  const std::string report = workload.run({node, node.Lookup("bench"), options, ids, seconds});
  std::cout << R"({"peer":"objwire","workload":")" << workload.name << R"(","transport":")"
            << transport << "\"," << report << R"(,"server_peak_rss_kib":)"
            << StatusField(ids.back(), "VmHWM:");
  if (brokered) std::cout << R"(,"broker_peak_rss_kib":)" << StatusField(ids.front(), "VmHWM:");
  std::cout << "}\n" << std::flush;
}

int Main(int argc, char** argv) {
  CLI::App app("Times objwire's calls, and prints a line of JSON for each workload and transport.",
               "objwire-bench");
  std::vector<std::string> workloads;
  for (const Workload& workload : Workloads()) workloads.emplace_back(workload.name);
  std::vector<std::string> transports = {"tcp", "unix", "local", "relay", "tls"};
  double seconds = 1;
  bool dispatch = false;
  std::string role;
  std::string address;
  std::string identity;
  app.add_option("--workloads", workloads, "Default: all")
      ->delimiter(',')
      ->check(CLI::IsMember(std::vector(workloads)));
  app.add_option("--transports", transports, "Default: all")
      ->delimiter(',')
      ->check(CLI::IsMember(std::vector(transports)));
  app.add_option("--seconds", seconds, "The length of each run (default: 1)")
      ->check(CLI::PositiveNumber);
  app.add_flag("--dispatch", dispatch, "Time sends within one process instead");
  app.add_option("--role", role)->group("");
  app.add_option("--address", address)->group("");
  app.add_option("--identity", identity)->group("");
  if (const auto status = cli::ParseArguments(app, argc, argv)) return *status;

  if (!role.empty()) return PlayRole(role, address, identity);
  if (dispatch) {
    MeasureDispatch();
    return 0;
  }
  for (const std::string& name : workloads) {
    const Workload& workload = *std::ranges::find(Workloads(), name, &Workload::name);
    for (const std::string& transport : transports) RunCase(workload, transport, seconds);
  }
  return 0;
}

}  // namespace
}  // namespace objwire::bench

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwire-bench",
                                  [=] { return objwire::bench::Main(argc, argv); });
}
