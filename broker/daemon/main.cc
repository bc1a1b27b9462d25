// objwired: the broker daemon.

#include <systemd/sd-daemon.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "objwire/broker/broker.h"
#include "objwire/broker/daemon/logging.h"
#include "objwire/broker/daemon/metrics_server.h"
#include "objwire/broker/daemon/signals.h"
#include "objwire/broker/heap.h"
#include "objwire/client/cli/program.h"
#include "objwire/client/input/text_file.h"
#include "objwire/client/io/log.h"

namespace objwire::broker {
namespace {

// What the command line gives, which replaces what the config file does.
struct Flags {
  std::string config_file;
  std::string token_file;
  Settings settings;
  bool quiet = false;
  bool check = false;
};

void AddOptions(CLI::App& app, Flags& flags) {
  Settings& settings = flags.settings;
  app.add_option("--config", flags.config_file, "A TOML file; SIGHUP reads it again")
      ->type_name("FILE");
  app.add_flag("--check", flags.check, "Check the options and files, and exit");
  app.add_option("--listen", settings.listen,
                 "unix:///path, tcp://host:port or tls://host:port; may be repeated (default: your "
                 "own Unix socket)")
      ->type_name("ADDRESS");
  app.add_option("--token-file", flags.token_file, "The token that clients present")
      ->type_name("FILE");
  cli::AddTlsOptions(app, settings.node);
  app.add_option("--etcd", settings.etcd.endpoints, "Join the cluster that keeps its names there")
      ->delimiter(',')
      ->type_name("URL[,URL...]");
  app.add_option("--advertise", settings.advertise, "Where other brokers reach this one")
      ->type_name("ADDRESS");
  app.add_option("--plugin", settings.plugins,
                 "A plug-in whose objects run in the broker; may be repeated")
      ->type_name("FILE");
  app.add_flag("--quiet", flags.quiet, "Log only warnings");
}

Config Gather(const Flags& flags) {
  Config config = flags.config_file.empty() ? Config() : ReadConfig(flags.config_file);
  const auto prefer = [](const auto& given, auto& setting) {
    if (!given.empty()) setting = given;
  };
  Settings& settings = config.settings;
  prefer(flags.settings.listen, settings.listen);
  prefer(flags.settings.node.ca_file, settings.node.ca_file);
  prefer(flags.settings.node.certificate_file, settings.node.certificate_file);
  prefer(flags.settings.etcd.endpoints, settings.etcd.endpoints);
  prefer(flags.settings.advertise, settings.advertise);
  prefer(flags.settings.plugins, settings.plugins);
  settings.node.insecure |= flags.settings.node.insecure;
  if (!flags.token_file.empty()) settings.node.token = input::ReadTokenFile(flags.token_file);
  if (flags.quiet && config.log_level == "info") config.log_level = "warning";
  return config;
}

void Reload(Broker& broker, const Flags& flags, const Config& first) {
  const Result<void> reloaded = Try([&] {
    const Config config = Gather(flags);
    std::vector<std::string> waiting = broker.Reload(config.settings);
    if (config.metrics != first.metrics) waiting.emplace_back("metrics");
    SetUpLog(config);
    for (const std::string& name : waiting)
      io::LogWarning("the change to " + name + " needs a restart");
    io::LogInfo("reloaded");
  });
  if (!reloaded.ok())
    io::LogWarning("the reload has changed nothing: " + reloaded.error().message());
}

// Returns false if the broker should stop instead.
bool AwaitReload() {
  for (constexpr std::chrono::seconds kBetweenTrims{10};; TrimHeap()) {
    if (const Request request = AwaitRequest(kBetweenTrims); request != Request::kNone)
      return request == Request::kReload;
  }
}

int Main(int argc, char** argv) {
  CLI::App app(
      "The objwire broker: keeps the names of published objects, and relays calls to them.",
      "objwired");
  Flags flags;
  AddOptions(app, flags);
  if (const auto status = cli::ParseArguments(app, argc, argv)) return *status;
  const Config config = Gather(flags);
  if (flags.check) {
    Broker::Check(config.settings);
    std::cout << "ok\n";
    return 0;
  }

  SetUpLog(config);
  cli::RaiseDescriptorLimit();
  UseOneArena();
  CatchSignals();

  Broker broker(config.settings);
  std::optional<MetricsServer> metrics;
  if (!config.metrics.empty()) metrics.emplace(broker, config.metrics);
  for (const std::string& address : broker.addresses())
    std::cout << "listening on " << address << '\n';
  if (metrics) std::cout << "metrics on " << metrics->url() << '\n';
  std::cout.flush();
  sd_notify(0, "READY=1");

  while (AwaitReload()) {
    sd_notify(0, "RELOADING=1");
    Reload(broker, flags, config);
    sd_notify(0, "READY=1");
  }
  io::LogInfo("stopping");
  sd_notify(0, "STOPPING=1");
  broker.Stop();
  return 0;
}

}  // namespace
}  // namespace objwire::broker

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwired", [=] { return objwire::broker::Main(argc, argv); });
}
