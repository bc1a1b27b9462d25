// objwire: lists, describes and calls published objects.
#include <CLI/CLI.hpp>
#include <iostream>

#include "objwire/client/cli/authority.h"
#include "objwire/client/cli/commands.h"
#include "objwire/client/cli/program.h"

namespace objwire::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  objwire call demo add:to: 2 3
  objwire call --timeout 2s demo echo: '{"volts": [1.5, 2]}'

Exit status: 0 done, 1 the method raised, 2 usage or bad arguments, 3 no such name or selector,
4 unreachable or peer lost, 5 deadline passed, 6 denied, 7 overloaded.)";

// Takes the words after `call NAME SELECTOR` out of the option parser's sight, which would read
// -x as an option and [1,2] as a list. Returns how many words are left for it.
int SplitOffArguments(std::span<char*> words, const CLI::App& app,
                      std::vector<std::string>& arguments) {
  std::size_t positional = 0;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string word = words[i];
    if (word.starts_with('-')) {
      const CLI::Option* option = app.get_option_no_throw(word);
      if (option != nullptr && option->get_items_expected_max() > 0) ++i;
    } else if (positional == 0 && word != "call") {
      break;
    } else if (++positional == 3) {
      arguments.assign(words.begin() + static_cast<std::ptrdiff_t>(i) + 1, words.end());
      return static_cast<int>(i) + 1;
    }
  }
  return static_cast<int>(words.size());
}

// These need no broker, so they run as they are parsed.
const CLI::App* AddAuthorityCommands(CLI::App& app) {
  struct Request {
    std::string folder;
    std::string name;
    std::vector<std::string> hosts;
  };
  const auto request = std::make_shared<Request>();
  CLI::App* ca = app.add_subcommand("ca", "Make certificates for TLS")->require_subcommand(1);
  CLI::App* create =
      ca->add_subcommand("create", "Create an authority, and print the file for --ca");
  CLI::App* issue =
      ca->add_subcommand("issue", "Issue an identity, and print the file for --identity");
  for (CLI::App* command : {create, issue})
    command->add_option("FOLDER", request->folder, "Where the authority is kept")->required();
  issue->add_option("NAME", request->name, "Whom it is for")->required();
  issue->add_option("--host", request->hosts, "A host name or IP address that it may listen as")
      ->allow_extra_args(false);
  create->callback([request] { std::cout << CreateAuthority(request->folder) << '\n'; });
  issue->callback([request] {
    std::cout << IssueIdentity(request->folder, request->name, request->hosts) << '\n';
  });
  return ca;
}

int Main(int argc, char** argv) {
  CLI::App app("Lists, describes and calls objects that other processes have published.",
               "objwire");
  NodeOptions options;
  Timeout timeout = std::chrono::seconds(30);
  std::string name;
  std::string selector;
  std::vector<std::string> arguments;
  bool oneway = false;
  AddConnectOptions(app, options);
  AddTimeOption(app, "--timeout", timeout,
                "For the whole command, as in 500ms or 2s (default: 30s)");
  app.require_subcommand(1)->fallthrough()->footer(kFooter);

  const CLI::App* list = app.add_subcommand("list", "Print the published names");
  const CLI::App* peers =
      app.add_subcommand("peers", "Show what each connection holds at the broker");
  const CLI::App* cluster =
      app.add_subcommand("cluster", "Show the brokers, their links and etcd's health");
  CLI::App* describe = app.add_subcommand("describe", "Show what an object exports");
  CLI::App* wait = app.add_subcommand("wait", "Wait until a name is published");
  CLI::App* call = app.add_subcommand("call", "Send a message, and print the result as JSON");
  for (CLI::App* command : {describe, wait, call})
    command->add_option("NAME", name, "A published name")->required();
  call->add_option("SELECTOR", selector, "Such as add:to:")->required();
  call->add_option("ARG", arguments,
                   "JSON, or a bare word for a string. Options go before SELECTOR");
  call->add_flag("--oneway", oneway, "Do not wait for the method");
  const CLI::App* ca = AddAuthorityCommands(app);
  if (const auto status =
          ParseArguments(app, SplitOffArguments({argv, argv + argc}, app, arguments), argv))
    return *status;

  if (*ca) return 0;

  const CallScope scope({.timeout = timeout});
  Node node = Node::Connect(std::move(options));
  if (*list) List(node, std::cout);
  if (*peers) Peers(node, std::cout);
  if (*cluster) Cluster(node, std::cout);
  if (*describe) Describe(node, name, std::cout);
  if (*wait) node.WaitFor(name);
  if (*call) Call(node, name, selector, arguments, oneway, std::cout);
  if (!std::cout.flush()) throw Error(Code::kRaised, "cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace objwire::cli

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwire", [=] { return objwire::cli::Main(argc, argv); });
}
