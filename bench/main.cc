// objwire-bench: times calls between separate processes, with default settings.
#include <CLI/CLI.hpp>
#include <iostream>
#include <list>

#include "objwire/bench/dispatch.h"
#include "objwire/bench/meter.h"
#include "objwire/bench/workloads.h"
#include "objwire/broker/broker.h"
#include "objwire/client/cli/program.h"
#include "objwire/tests/support/process.h"

namespace objwire::bench {
namespace {

const NodeOptions kWithToken{.token = "bench"};

// The other processes are this program again. Each prints the address to connect to.
int PlayRole(const std::string& role, const std::string& address) {
  if (role == "broker") {
    const broker::Broker broker({address}, kWithToken);
    std::cout << broker.addresses().front() << '\n' << std::flush;
    WaitForTermination();
    return 0;
  }
  NodeOptions options = kWithToken;
  options.broker = address;
  Node node = role == "listener" ? Node::Listen(address, kWithToken) : Node::Connect(options);
  const Handle lease = node.Publish("bench", NewService());
  std::cout << (role == "listener" ? node.addresses().front() : address) << '\n' << std::flush;
  WaitForTermination();
  return 0;
}

void RunCase(const Workload& workload, const std::string& transport, double seconds) {
  const testing::TemporaryFolder folder;
  const bool brokered = transport == "local" || transport == "relay";
  NodeOptions options = kWithToken;
  options.broker = transport == "tcp" || transport == "relay" ? "tcp://127.0.0.1:0"
                                                              : "unix://" + folder.Path("socket");
  std::list<testing::Process> processes;
  std::vector<pid_t> ids;
  for (const char* role : brokered ? std::vector{"broker", "service"} : std::vector{"listener"}) {
    testing::Process& process = processes.emplace_back(
        std::vector<std::string>{"/proc/self/exe", "--role", role, "--address", options.broker});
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
  std::vector<std::string> transports = {"tcp", "unix", "local", "relay"};
  double seconds = 1;
  bool dispatch = false;
  std::string role;
  std::string address;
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
  if (const auto status = cli::ParseArguments(app, argc, argv)) return *status;

  if (!role.empty()) return PlayRole(role, address);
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
