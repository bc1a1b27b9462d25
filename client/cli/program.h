// What objwire's programs share: common options, exit statuses, and how errors are shown.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "objwire/client/options.h"

namespace CLI {
class App;
}

namespace objwire::cli {

int ExitStatus(Code code);

// Adds --version, and parses. Returns an exit status if the program should go no further.
std::optional<int> ParseArguments(CLI::App& app, int argc, char** argv);

// Such as "2s", "500ms" or "1.5m"; a bare number is seconds. Throws kMisuse.
Timeout ParseTime(const std::string& text);
void AddTimeOption(CLI::App& app, const std::string& name, Timeout& time, const std::string& help);

// --ca, --certificate and --insecure, which fill `options` as they are parsed.
void AddTlsOptions(CLI::App& app, NodeOptions& options);
// Those, --broker and --token-file.
void AddConnectOptions(CLI::App& app, NodeOptions& options);

// As far as the system allows.
void RaiseDescriptorLimit();

// Holds them back until they are waited for, so that a daemon always stops in order. It also
// ignores SIGPIPE, as a closed log must not end a daemon.
void DeferSignals(std::initializer_list<int> signals);

// On standard error.
void PrintError(const char* program, const Error& error);

// Runs `body`; an exception becomes a line on standard error and its exit status.
int RunProgram(const char* name, const std::function<int()>& body);

}  // namespace objwire::cli
