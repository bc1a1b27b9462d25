// objwired: the broker daemon.
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "objwire/broker/broker.h"
#include "objwire/client/cli/program.h"
#include "objwire/objwire.h"

namespace {

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int Main(int argc, char** argv) {
  CLI::App app(
      "The objwire broker: keeps the names of published objects, and relays calls to them.",
      "objwired");
  std::vector<std::string> addresses;

  objwire::NodeOptions options;
  bool quiet = false;
  app.add_option("--listen", addresses,
                 "unix:///path, tcp://host:port or tls://host:port; may be repeated (default: your "
                 "own Unix socket)")
      ->type_name("ADDRESS");
  objwire::cli::AddAccessOptions(app, options);
  app.add_flag("--quiet", quiet, "Log only warnings");
  if (const auto status = objwire::cli::ParseArguments(app, argc, argv)) return *status;

  spdlog::set_default_logger(spdlog::stderr_logger_mt("objwire"));
  spdlog::set_level(quiet ? spdlog::level::warn : spdlog::level::info);
  RaiseDescriptorLimit();
  objwire::cli::DeferTermination();

  const objwire::broker::Broker broker(addresses, std::move(options));
  for (const std::string& address : broker.addresses())
    std::cout << "listening on " << address << '\n';
  std::cout.flush();
  objwire::WaitForTermination();
  spdlog::info("stopping");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwired", [=] { return Main(argc, argv); });
}
