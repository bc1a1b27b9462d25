// What objwire's programs share: common options, exit statuses, and how errors are shown.
#pragma once

#include <functional>
#include <optional>

#include "objwire/client/options.h"

namespace CLI {
class App;
}

namespace objwire::cli {

inline constexpr int kUsageStatus = 2;

int ExitStatus(Code code);

// Adds --version, and parses. Returns an exit status if the program should go no further.
std::optional<int> ParseArguments(CLI::App& app, int argc, char** argv);

// Such as "2s", "500ms" or "1.5m"; a bare number is seconds. Throws kMisuse.
Timeout ParseTime(const std::string& text);
void AddTimeOption(CLI::App& app, const std::string& name, Timeout& time, const std::string& help);

// --ca, --identity and --insecure, which fill `options` as they are parsed.
void AddTlsOptions(CLI::App& app, NodeOptions& options);
// Those, --broker and --token-file.
void AddConnectOptions(CLI::App& app, NodeOptions& options);

// As far as the system allows.
void RaiseDescriptorLimit();

// Holds SIGINT and SIGTERM back until WaitForTermination, so that a daemon always stops in order.
void DeferTermination();

// Runs `body`; an exception becomes a line on standard error and its exit status.
int RunProgram(const char* name, const std::function<int()>& body);

}  // namespace objwire::cli
