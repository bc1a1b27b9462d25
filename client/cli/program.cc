#include "objwire/client/cli/program.h"

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "objwire/client/input/text_file.h"
#include "objwire/client/input/times.h"
#include "objwire/runtime/value.h"

namespace objwire::cli {

int ExitStatus(Code code) {
  switch (code) {
    case Code::kRaised:
    case Code::kTooDeep:
    case Code::kCancelled:
    case Code::kNameTaken:
      return 1;
    case Code::kBadArguments:
    case Code::kTooLarge:
    case Code::kMisuse:
      return 2;
    case Code::kNoSuchName:
    case Code::kNoSuchSelector:
      return 3;
    case Code::kUnreachable:
    case Code::kPeerLost:
    case Code::kGone:
    case Code::kProtocolError:
      return 4;
    case Code::kDeadline:
      return 5;
    case Code::kDenied:
      return 6;
    case Code::kOverloaded:
      return 7;
  }
  return 1;
}

std::optional<int> ParseArguments(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", app.get_name() + " " OBJWIRE_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(Code::kMisuse, std::string(error.what()) + "; see --help");
  }
  return std::nullopt;
}

void AddTlsOptions(CLI::App& app, NodeOptions& options) {
  app.add_option("--ca", options.ca_file, "For TLS: the authority of the other side's certificate")
      ->type_name("FILE");
  app.add_option("--certificate", options.certificate_file,
                 "For TLS: this side's certificate and key")
      ->type_name("FILE");
  app.add_flag("--insecure", options.insecure,
               "Allow unencrypted TCP beyond loopback, and listening with no credential");
}

void AddConnectOptions(CLI::App& app, NodeOptions& options) {
  app.add_option("--broker", options.broker,
                 "Addresses to try in order (default: $OBJWIRE_BROKER, or your own broker)")
      ->type_name("ADDRESS[,ADDRESS...]");
  const auto read_token = [&options](const std::string& path) {
    options.token = input::ReadTokenFile(path);
  };
  app.add_option_function<std::string>("--token-file", read_token, "The token to present")
      ->type_name("FILE");
  AddTlsOptions(app, options);
}

Timeout ParseTime(const std::string& text) {
  for (const std::string& written : {text, text + "s"}) {
    if (const auto time = input::ParseDuration(written); time && time->nanoseconds > 0)
      return std::chrono::nanoseconds(time->nanoseconds);
  }
  throw Error(Code::kMisuse,
              "a time must be above zero, as in 500ms, 2s or 1m, not \"" + Printable(text) + "\"");
}

void AddTimeOption(CLI::App& app, const std::string& name, Timeout& time, const std::string& help) {
  const auto read = [name, &time](const std::string& text) {
    const Result<Timeout> parsed = Try([&] { return ParseTime(text); });
    if (!parsed.ok()) throw Error(parsed.error()).Within(name);
    time = parsed.value();
  };
  app.add_option_function<std::string>(name, read, help)->type_name("TIME");
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void DeferSignals(std::initializer_list<int> signals) {
  sigset_t deferred;
  sigemptyset(&deferred);
  for (const int signal : signals) sigaddset(&deferred, signal);
  pthread_sigmask(SIG_BLOCK, &deferred, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void PrintError(const char* program, const Error& error) {
  std::cerr << program << ": " << Printable(error.message(), 10000) << '\n';
}

int RunProgram(const char* name, const std::function<int()>& body) {
  const Result<int> status = Try(body);
  if (status.ok()) return status.value();
  PrintError(name, status.error());
  return ExitStatus(status.error().code());
}

}  // namespace objwire::cli
