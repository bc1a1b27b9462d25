// objwire: explores, calls and inspects published objects.
#include <CLI/CLI.hpp>
#include <iostream>

#include "objwire/client/cli/authority.h"
#include "objwire/client/cli/commands.h"
#include "objwire/client/cli/completion.h"
#include "objwire/client/cli/interrupts.h"
#include "objwire/client/cli/json.h"
#include "objwire/client/cli/program.h"
#include "objwire/client/cli/shell.h"

namespace objwire::cli {
namespace {

constexpr int kInterruptedStatus = 130;
constexpr const char* kFooter = R"(Examples:
  objwire call demo add:to: 2 3
  objwire call --timeout 2s demo echo: '{"volts": [1.5, 2]}'
  objwire COMMAND --help

Exit status: 0 done, 1 the method raised, 2 usage or bad arguments, 3 no such name or selector,
4 unreachable or peer lost, 5 deadline passed, 6 denied, 7 overloaded, 130 interrupted.)";

// Takes the values at the end of `call`, `set` and `emit` out of the option parser's sight, which
// would read -x as an option and [1,2] as a list. Returns how many words are left for it.
int SplitOffValues(const std::vector<std::string>& words, const CLI::App& app,
                   std::vector<std::string>& values) {
  const auto enough = [](const Positionals& found) {
    const std::string name = found.command != nullptr ? found.command->get_name() : "";
    return found.places.size() == (name == "call" || name == "set" ? 2
                                   : name == "emit"                ? 1
                                                                   : SIZE_MAX);
  };
  const Positionals found = FindPositionals(app, words, enough);
  const auto end = enough(found)
                       ? words.begin() + static_cast<std::ptrdiff_t>(found.places.back()) + 1
                       : words.end();
  values.assign(end, words.end());
  return static_cast<int>(end - words.begin());
}

// These need no broker, so they run as they are parsed.
void AddAuthorityCommands(CLI::App& app) {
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
      ca->add_subcommand("issue", "Issue a certificate, and print the file for --certificate");
  for (CLI::App* command : {create, issue})
    command->add_option("FOLDER", request->folder, "Where the authority is kept")->required();
  issue->add_option("NAME", request->name, "Whom it is for")->required();
  issue->add_option("--host", request->hosts, "A host name or IP address that it may listen as")
      ->allow_extra_args(false);
  create->callback([request] { std::cout << CreateAuthority(request->folder) << '\n'; });
  issue->callback([request] {
    std::cout << IssueCertificate(request->folder, request->name, request->hosts) << '\n';
  });
}

struct Choice {
  void (*run)(const Command&) = nullptr;
  bool one_step = false;
};

void AddCommands(CLI::App& app, Options& options, Choice& choice) {
  bool one_step = true;
  const auto add = [&](const char* name, void (*run)(const Command&), const char* help,
                       const char* example, std::initializer_list<const char*> positionals = {}) {
    CLI::App* command =
        app.add_subcommand(name, help)->footer(std::string("Example:\n  objwire ") + example);
    command->callback([&choice, run, one_step] { choice = {run, one_step}; });
    for (const char* word : positionals)
      command->add_option(word, word == *positionals.begin() ? options.name : options.member)
          ->required();
    return command;
  };
  add("list", List, "Print the published names", "list");
  add("describe", Describe, "Show what an object exports", "describe demo", {"NAME"})
      ->add_flag("--proto", options.proto, "As a .proto file");
  CLI::App* stubs =
      add("stubs", Stubs, "Print declarations of what an object exports, or of a saved FILE.json",
          "stubs --cpp demo > demo.h", {"NAME"});
  CLI::App* language = stubs->add_option_group("Language")->require_option(1);
  stubs->add_option("--namespace", options.cpp_namespace, "For the C++ declarations")
      ->needs(language->add_flag("--cpp")->description("A header with an Interface"));
  language->add_flag("--python", options.python, "A .pyi file");
  add("check", Check,
      "Say whether callers of a saved description can call a name, or another FILE.json",
      "--json describe demo > demo.json\n  objwire check demo.json demo", {"FILE", "NAME"});
  add("wait", Wait, "Wait until a name is published", "wait --timeout 5s demo", {"NAME"});
  CLI::App* call =
      add("call", Call, "Send a message, and print the result as JSON",
          "call demo add:to: 2 3\n  objwire call --explain demo add a=2 b=3", {"NAME", "SELECTOR"});
  call->add_option(
      "ARG", options.words,
      "JSON, a bare word for a string, or @FILE; NAME=ARG names one. Options go before SELECTOR");
  call->add_option(
          "--args", options.file,
          "A JSON list of the arguments, or an object of them by name; - is standard input")
      ->type_name("FILE");
  call->add_flag("--oneway", options.oneway, "Do not wait for the method")
      ->excludes(call->add_flag("--explain", options.explain,
                                "Say on standard error where the time went"));
  CLI::App* get = add("get", Get, "Print a property", "get demo level", {"NAME", "PROPERTY"});
  for (CLI::App* command : {call, get}) {
    command
        ->add_option(
            "-o,--output", options.output,
            "Save bytes, an array or a stream of them, raw or as .npy; - is standard output")
        ->type_name("FILE");
  }
  call->get_option("--oneway")->excludes("--output");
  add("set", Set, "Change a property", "set demo level 0.5", {"NAME", "PROPERTY"})
      ->add_option("VALUE", options.words);
  add("emit", Emit, "Send a value to the watchers of a topic", "emit lab.door true", {"TOPIC"})
      ->add_option("VALUE", options.words);
  add("holders", Holders, "Show who holds references to the objects of a name's owner",
      "holders demo", {"NAME"});
  add("peers", Peers, "Show what each connection holds at the broker", "peers");
  add("cluster", Cluster, "Show the brokers, their links and etcd's health", "cluster");

  one_step = false;
  CLI::App* watch =
      add("watch", Watch, "Print a property's changes, an event or a topic, as JSON lines",
          "watch demo level\n  objwire watch 'lab.*'", {"NAME"});
  watch->add_option("KEY", options.member,
                    "A property or event. With none, NAME is a topic pattern");
  watch
      ->add_flag_callback(
          "--latest", [&options] { options.delivery = Delivery::kLatest; },
          "Skip to the newest update when behind")
      ->excludes(watch->add_flag_callback(
          "--lossless", [&options] { options.delivery = Delivery::kLossless; },
          "Slow the publisher down when behind, if it allows that"));
  CLI::App* top =
      add("top", Top, "Show live rates, errors and latency by name and selector", "top");
  top->add_option("NAME", options.words, "By default all");
  AddTimeOption(*top, "--interval", options.interval, "Between readings (default: 1s)");
  CLI::App* trace = add("trace", Trace, "Print each call of one selector, as JSON lines",
                        "trace demo add:to:", {"NAME", "SELECTOR"});
  for (CLI::App* command : {watch, top, trace})
    command->add_option("--count", options.count, "End after this many")
        ->check(CLI::PositiveNumber);
  CLI::App* inject =
      add("inject", Inject, "Delay or fail the calls of one selector, until this ends",
          "inject --delay 200ms --fraction 0.1 demo add:to:", {"NAME", "SELECTOR"});
  AddTimeOption(*inject, "--delay", options.delay, "Before the method");
  inject->add_option("--fail", options.failure, "Raise this in place of the method")
      ->type_name("MESSAGE");
  inject->add_option("--fraction", options.fraction, "Of the calls (default: 1)");
  add("shell", RunShell, "Explore with variables and completion, or run a script", "shell")
      ->add_option("SCRIPT", options.file, "By default standard input");

  app.add_subcommand("completion", "Print the script that completes names and selectors")
      ->footer("Example:\n  source <(objwire completion bash)")
      ->add_option_function<std::string>(
          "SHELL", [](const std::string& shell) { std::cout << CompletionScript(shell); })
      ->required()
      ->check(CLI::IsMember({"bash", "zsh"}));
  AddAuthorityCommands(app);
}

int Main(int argc, char** argv, Options& options) {
  CLI::App app("Explores, calls and inspects objects that other processes have published.",
               "objwire");
  NodeOptions connection;
  Choice choice;
  AddConnectOptions(app, connection);
  AddTimeOption(app, "--timeout", options.timeout,
                "For the command, or each step of one that goes on, as in 500ms (default: 30s)");
  app.add_flag("--json", options.json, "Print tables and descriptions as JSON, and errors too");
  app.require_subcommand(1)->fallthrough();
  AddCommands(app, options, choice);
  app.footer(kFooter);

  const std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "complete") {
    for (const std::string& word : Complete(app, {words.begin() + 1, words.end()}))
      std::cout << word << '\n';
    return 0;
  }
  const int parsed = SplitOffValues(words, app, options.words);
  // Even an error in the options is JSON on request.
  options.json =
      std::find(words.begin(), words.begin() + parsed, "--json") != words.begin() + parsed;
  if (const auto status = ParseArguments(app, 1 + parsed, argv)) return *status;
  if (choice.run == nullptr) return 0;

  const std::stop_source stop = NextInterrupt();
  std::optional<CallScope> scope(std::in_place, CallOptions{options.timeout, stop.get_token()});
  Node node = Node::Connect(std::move(connection));
  if (!choice.one_step) scope.reset();
  choice.run({node, options, stop});
  if (!std::cout.flush()) throw Error(Code::kRaised, "cannot write to standard output");
  return 0;
}

// Returns the exit status.
int Report(const Error& error, bool json) {
  const Value& fields = error.exception_fields();
  if (json) {
    Value::Map report{{"error", ToString(error.code())},
                      {"message", Printable(error.message(), 10000)},
                      {"may_have_run", error.may_have_run()},
                      {"application_code", error.application_code()}};
    if (!error.exception_type().empty()) report.emplace_back("exception", error.exception_type());
    if (!fields.is_nil()) report.emplace_back("fields", fields);
    std::cerr << ToJson(report, TypeOf<Value>()) << '\n';
  } else {
    PrintError("objwire",
               fields.is_nil()
                   ? error
                   : Error(error.code(), error.message() + " " + ToJson(fields, TypeOf<Value>())));
  }
  return error.code() == Code::kCancelled && Interrupted() ? kInterruptedStatus
                                                           : ExitStatus(error.code());
}

}  // namespace
}  // namespace objwire::cli

int main(int argc, char** argv) try {
  objwire::cli::Options options;
  const auto status = objwire::Try([&] { return objwire::cli::Main(argc, argv, options); });
  return status.ok() ? status.value() : objwire::cli::Report(status.error(), options.json);
} catch (...) {
  return 1;
}
