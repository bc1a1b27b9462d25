// objwire-bench: times calls between separate processes, with default settings.
#include <CLI/CLI.hpp>
#include <iostream>

#include "objwire/bench/bulk.h"
#include "objwire/bench/dispatch.h"
#include "objwire/bench/meter.h"
#include "objwire/bench/real_work.h"
#include "objwire/bench/scale.h"
#include "objwire/bench/watches.h"
#include "objwire/bench/workloads.h"
#include "objwire/client/cli/program.h"

namespace objwire::bench {
namespace {

void RunCase(const Workload& workload, const std::string& transport, double seconds) {
  Stage stage(transport, workload.largest_message);
  Node node = Node::Connect(stage.options);
  const std::string report = workload.run({stage, node, node.Lookup("bench"), seconds});
  std::cout << R"({"peer":"objwire","workload":")" << workload.name << R"(","transport":")"
            << transport << "\"," << report << R"(,"server_peak_rss_kib":)"
            << StatusField(stage.processes.back(), "VmHWM:");
  if (stage.processes.size() > 1)
    std::cout << R"(,"broker_peak_rss_kib":)" << StatusField(stage.processes.front(), "VmHWM:");
  std::cout << "}\n" << std::flush;
}

int Main(int argc, char** argv) {
  CLI::App app("Times objwire's calls, and prints a line of JSON for each workload and transport.",
               "objwire-bench");
  std::vector<Workload> all;
  for (const auto group : {CallWorkloads(), RealWorkloads(), WatchWorkloads(), ScaleWorkloads()})
    all.append_range(group);
  std::vector<std::string> workloads;
  workloads.reserve(all.size());
  for (const Workload& workload : all) workloads.emplace_back(workload.name);
  const CLI::Validator is_workload =
      CLI::IsMember(std::vector(workloads)) |
      CLI::Validator(
          [](const std::string& name) { return BulkWorkload(name) ? "" : "it has no size"; },
          "{frame,echo,doubles,stream,oneway}SIZE or pubSIZExN, as in pub1mx10");
  workloads.append_range(UsualBulkWorkloads());
  std::vector<std::string> transports = {"tcp", "unix", "local", "relay", "tls"};
  double seconds = 1;
  bool dispatch = false;
  Part part;
  app.add_option("--workloads", workloads, "Default: all")->delimiter(',')->check(is_workload);
  app.add_option("--transports", transports, "Default: all but far, and cluster, which needs etcd")
      ->delimiter(',')
      ->check(CLI::IsMember({"tcp", "unix", "local", "relay", "tls", "far", "cluster"}));
  app.add_option("--seconds", seconds, "The length of each run (default: 1)")
      ->check(CLI::PositiveNumber);
  app.add_flag("--dispatch", dispatch, "Time sends within one process instead");
  app.add_option("--role", part.role)->group("");
  app.add_option("--address", part.options.broker)->group("");
  app.add_option("--certificate", part.options.certificate_file)->group("");
  app.add_option("--ca", part.options.ca_file)->group("");
  app.add_option("--max-message", part.options.max_message_bytes)->group("");
  app.add_option("--etcd", part.etcd)->group("");
  if (const auto status = cli::ParseArguments(app, argc, argv)) return *status;

  cli::RaiseDescriptorLimit();
  if (!part.role.empty()) return Play(part);
  if (dispatch) {
    MeasureDispatch();
    return 0;
  }
  bool ran = false;
  for (const std::string& name : workloads) {
    const auto named = std::ranges::find(all, name, &Workload::name);
    const Workload workload = named != all.end() ? *named : BulkWorkload(name).value();
    for (const std::string& transport : transports) {
      if (workload.only_on != nullptr && !std::string_view(workload.only_on).contains(transport))
        continue;
      RunCase(workload, transport, seconds);
      ran = true;
    }
  }
  if (!ran) throw Error(Code::kMisuse, "that workload does not run on those transports");
  return 0;
}

}  // namespace
}  // namespace objwire::bench

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwire-bench",
                                  [=] { return objwire::bench::Main(argc, argv); });
}
