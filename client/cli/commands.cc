// The commands that end by themselves.
#include "objwire/client/cli/commands.h"

#include <algorithm>
#include <iostream>
#include <map>

#include "objwire/client/cli/describe.h"
#include "objwire/client/cli/files.h"
#include "objwire/client/cli/json.h"
#include "objwire/client/cli/request.h"
#include "objwire/client/cli/saved_description.h"
#include "objwire/client/cli/stubs.h"
#include "objwire/client/cli/table.h"
#include "objwire/client/input/text_file.h"

namespace objwire::cli {
namespace {

Target TargetOf(const Command& command) {
  return {command.options.name, Find(command.node, command.options.name)};
}

void PrintJson(const Value& value, const Type& type = TypeOf<Value>()) {
  std::cout << ToJson(value, type) << '\n';
}

// A stream is a line for each item.
void PrintResult(const Options& options, const std::function<Value()>& get, const Type& type) {
  if (!options.output.empty()) return SaveResult(get, options.output);
  const Value result = get();
  if (result.If<AnyStream>() == nullptr) return PrintJson(result, type);
  const auto stream = result.As<Stream<Value>>();
  for (std::optional<Value> item; std::cout;) {
    if (!stream.TryNext(item)) {
      std::cout.flush();
      item = stream.Next();
    }
    if (!item) return;
    PrintJson(*item, type.kind == Kind::kStream ? type.item() : TypeOf<Value>());
  }
}

void PrintRecords(const Command& command, const Value& records) {
  command.options.json ? PrintJson(records) : PrintTable(records, std::cout);
}

// On standard error, which leaves standard output to the result.
void PrintExplanation(const Explanation& why, bool json) {
  if (json) {
    std::cerr << ToJson(Value::Map{{"route", why.route},
                                   {"total_ns", why.total.count()},
                                   {"network_ns", why.network().count()},
                                   {"waiting_ns", why.waiting.count()},
                                   {"behind", why.behind},
                                   {"running_ns", why.running.count()}},
                        TypeOf<Value>())
              << '\n';
    return;
  }
  std::cerr << "total    " << ToText(why.total) << '\n';
  if (why.route.empty())
    return void(std::cerr << "The object sent no timing before the call ended.\n");
  std::cerr << "route    " << Printable(why.route, 1000) << "\nnetwork  " << ToText(why.network())
            << "\nwaiting  " << ToText(why.waiting)
            << (why.behind.empty() ? "" : ", behind " + why.behind) << "\nrunning  "
            << ToText(why.running) << '\n';
}

bool IsFile(const std::string& word) {
  return word == "-" || word.ends_with(".json") || word.starts_with('/') ||
         word.starts_with("./") || word.starts_with("../");
}

Value ReadJsonFile(const std::string& path, const std::string& what) {
  const std::string text = ReadInput(path, what);
  Result<Value> parsed = Try([&] { return ReadJson(text); });
  if (!parsed.ok()) throw Error(parsed.error()).Within(Printable(path));
  return std::move(parsed).value();
}

Description ReadDescription(const std::string& path, const Description* other = nullptr) {
  const Value saved = ReadJsonFile(path, "the saved description");
  const Result<Description> read = Try([&] { return FromValue(saved, other); });
  if (!read.ok()) throw Error(read.error()).Within(Printable(path) + " is no description");
  return read.value();
}

Description DescriptionOf(const Command& command, const std::string& word) {
  return IsFile(word) ? ReadDescription(word) : objwire::Describe(Find(command.node, word));
}

}  // namespace

std::string ReadInput(const std::string& path, const std::string& what) {
  return input::ReadTextFile(path == "-" ? "/dev/stdin" : path, what, std::size_t{256} << 20);
}

Value ReadWord(std::string_view word, const Type& type) {
  std::optional<Value> from_file = ReadFileArgument(word, type);
  return from_file ? *std::move(from_file) : ReadArgument(word, type);
}

void List(const Command& command) {
  const std::vector<std::string> names = command.node.Names();
  if (command.options.json) return PrintJson(Value::From(names));
  for (const std::string& name : names) std::cout << Printable(name, 255) << '\n';
}

void Describe(const Command& command) {
  const Target target = TargetOf(command);
  if (command.options.proto) {
    std::cout << target.description.ToProto();
  } else if (command.options.json) {
    PrintJson(ToValue(target.description));
  } else {
    PrintDescription(target.name, target.description, std::cout);
  }
}

void Stubs(const Command& command) {
  const Options& options = command.options;
  const Description description = DescriptionOf(command, options.name);
  std::cout << (options.python ? PythonStubs(description)
                               : CppStubs(description, options.cpp_namespace));
}

void Check(const Command& command) {
  const Options& options = command.options;
  const Description after = DescriptionOf(command, options.member);
  const std::vector<std::string> reasons =
      BreakingChanges(ReadDescription(options.name, &after), after);
  if (options.json) PrintJson(Value::From(reasons));
  for (const std::string& reason : options.json ? std::span<const std::string>() : reasons)
    std::cout << Printable(reason, 10000) << '\n';
  std::cout.flush();
  if (!reasons.empty()) {
    throw Error(Code::kBadArguments, "callers of " + Printable(options.name) + " could fail with " +
                                         Printable(options.member));
  }
}

void Wait(const Command& command) { command.node.WaitFor(command.options.name); }

void Call(const Command& command) {
  const Options& options = command.options;
  std::optional<Value> from_file;
  if (!options.file.empty()) {
    if (!options.words.empty())
      throw Error(Code::kMisuse, "give the arguments in --args or as words, not both");
    from_file = ReadJsonFile(options.file, "the arguments file");
  }
  const Target target = TargetOf(command);
  const Request request = from_file ? ReadRequest(target, options.member, *from_file)
                                    : ReadRequest(target, options.member, options.words, ReadWord);
  if (options.oneway) {
    if (std::ranges::any_of(request.arguments,
                            [](const Value& one) { return one.If<AnyStream>() != nullptr; }))
      throw Error(Code::kMisuse, "--oneway would end before the stream had been read");
    target.object.PerformOneway(request.selector, request.arguments);
    return command.node.Flush();
  }
  const auto send = [&] {
    PrintResult(
        options, [&] { return target.object.Perform(request.selector, request.arguments); },
        *request.result);
  };
  if (!options.explain) return send();
  Explanation explanation;
  const Handle print([&] { PrintExplanation(explanation, options.json); });
  Explain(send, explanation);
}

void Get(const Command& command) {
  const Target target = TargetOf(command);
  const Description::Key& property = target.Property(command.options.member);
  PrintResult(command.options, [&] { return target.object.Get(property.name); }, *property.type);
}

void Set(const Command& command) {
  if (command.options.words.size() != 1)
    throw Error(Code::kMisuse, "set takes one value; see --help");
  const Target target = TargetOf(command);
  const Description::Key& property = target.Property(command.options.member);
  target.object.Set(property.name, ReadWord(command.options.words[0], *property.type));
}

// It waits for the broker's answer, so that a denial is reported.
void Emit(const Command& command) {
  const std::vector<std::string>& words = command.options.words;
  if (words.size() > 1) throw Error(Code::kMisuse, "emit takes at most one value; see --help");
  command.node.BrokerRoot().Send<void, "emit:value:">(
      command.options.name, words.empty() ? Value() : ReadWord(words[0], TypeOf<Value>()));
}

void Holders(const Command& command) {
  PrintRecords(command, Value::From(objwire::Holders(Find(command.node, command.options.name))));
}

void Peers(const Command& command) {
  PrintRecords(command, command.node.BrokerRoot().Send<Value, "peers">());
}

void Cluster(const Command& command) {
  const auto status = command.node.BrokerRoot().Send<Value, "cluster">();
  if (command.options.json) return PrintJson(status);
  const auto parts = status.As<std::map<std::string, Value>>();
  std::cout << "etcd: " << Printable(parts.at("etcd").As<std::string>(), 2000) << '\n';
  PrintTable(parts.at("members"), std::cout);
}

}  // namespace objwire::cli
