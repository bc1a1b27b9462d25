#include "objwire/client/cli/shell.h"

#include <algorithm>
#include <charconv>
#include <iostream>

#include "objwire/client/cli/describe.h"
#include "objwire/client/cli/json.h"
#include "objwire/client/cli/shell_line.h"
#include "objwire/client/cli/table.h"

namespace objwire::cli {
namespace {

constexpr const char* kHelp =
    R"(demo add 2 3             Send a message; arguments are as for `objwire call`
c = demo newCounter      Keep the result; $_ is the last one
$c increment             Use it as a target or an argument; $c.field and $c.0 reach inside
demo countTo 3 @print    @print is a callback that prints what it is given
get TARGET PROPERTY      Read a property
set TARGET PROPERTY VALUE
emit TOPIC [VALUE]
describe TARGET          Show what it exports
list                     Show the published names
vars                     Show the variables
drop VARIABLE            Forget one, which releases its objects
exit                     Or Ctrl-D. Ctrl-C cancels a call. Put `call` before a name like these.
)";

std::string JsonText(const Value& value) { return ToJson(value, TypeOf<Value>()); }

// Takes a callback's arguments, whatever their types.
Ref NewPrinter() {
  static const Class cls =
      Define("Printer").Export("call").LocalMethod("forwardInvocation:", [](Invocation& call) {
        std::string line = "@print";
        for (std::size_t i = 0; i < call.signature().arguments.size(); ++i)
          line += " " + JsonText(call.argument(i));
        std::cout << line + "\n" << std::flush;
      });
  return cls.Send<Ref, "new">();
}

void Expect(const std::vector<std::string>& words, std::size_t least, std::size_t most) {
  if (words.size() - 1 < least || words.size() - 1 > most)
    throw Error(Code::kBadArguments,
                Printable(words[0]) + " has the wrong number of words; see `help`");
}

}  // namespace

bool Shell::Run(std::string_view line) {
  const auto [variable, words] = ParseShellLine(line);
  if (words.empty()) return true;
  if (variable.empty() && words[0] == "exit") return false;
  if (variable.empty() && RunCommand(words)) return true;
  Outcome outcome = Evaluate(words);
  if (variable.empty() && outcome.json) std::cout << *outcome.json << '\n' << std::flush;
  if (outcome.json || !variable.empty())
    variables_[variable.empty() ? "_" : variable] = std::move(outcome.value);
  return true;
}

bool Shell::RunCommand(const Words& words) {
  const std::string& command = words[0];
  if (command == "help") {
    std::cout << kHelp;
  } else if (command == "list") {
    Expect(words, 0, 0);
    List({node_, {}});
  } else if (command == "vars") {
    std::vector<Row> rows;
    rows.reserve(variables_.size());
    for (const auto& [name, value] : variables_) rows.push_back({name, JsonText(value)});
    PrintTable({"VARIABLE", "VALUE"}, rows, std::cout);
  } else if (command == "describe") {
    Expect(words, 1, 1);
    PrintDescription(words[1], TargetFor(words[1]).description, std::cout);
  } else if (command == "drop") {
    Expect(words, 1, 1);
    if (variables_.erase(words[1].substr(words[1].starts_with('$') ? 1 : 0)) == 0)
      throw Error(Code::kBadArguments, "there is no variable " + Printable(words[1]));
  } else if (command == "set") {
    Expect(words, 3, 3);
    const Target target = TargetFor(words[1]);
    target.object.Set(words[2], Read(words[3], *target.Property(words[2]).type));
  } else if (command == "emit") {
    Expect(words, 1, 2);
    node_.BrokerRoot().Send<void, "emit:value:">(
        words[1], words.size() > 2 ? Read(words[2], TypeOf<Value>()) : Value());
  } else {
    return false;
  }
  std::cout.flush();
  return true;
}

Shell::Outcome Shell::Evaluate(const Words& words) {
  if (words[0] == "get") {
    Expect(words, 2, 2);
    const Target target = TargetFor(words[1]);
    const Type& type = *target.Property(words[2]).type;
    const Value value = target.object.Get(words[2]);
    return {value, ToJson(value, type)};
  }
  if (words.size() == 1) {
    const bool is_value = words[0].find_first_of("$@\"[{-0123456789") == 0 || words[0] == "true" ||
                          words[0] == "false" || words[0] == "null";
    const Value value = is_value ? Read(words[0], TypeOf<Value>()) : Find(node_, words[0]);
    return {value, JsonText(value)};
  }
  const auto first = words.begin() + (words[0] == "call" ? 1 : 0);
  if (words.end() - first < 2)
    throw Error(Code::kBadArguments, "call takes a target and a selector");
  const Target target = TargetFor(first[0]);
  const Request request =
      ReadRequest(target, first[1], {first + 2, words.end()},
                  [this](std::string_view word, const Type& type) { return Read(word, type); });
  const Value value = target.object.Perform(request.selector, request.arguments);
  return {value, request.result->kind != Kind::kVoid ? std::optional(ToJson(value, *request.result))
                                                     : std::nullopt};
}

Target Shell::TargetFor(const std::string& word) {
  if (!word.starts_with('$')) return {word, Find(node_, word)};
  const Value value = Variable(word);
  if (value.If<Ref>() == nullptr)
    throw Error(Code::kBadArguments,
                Printable(word) + " is " + ToString(value) + ", not an object");
  return {word, *value.If<Ref>()};
}

Value Shell::Variable(std::string_view word) const {
  const Value* value = nullptr;
  for (std::size_t start = 1; start <= word.size();) {
    const std::string_view part = word.substr(start, word.find('.', start) - start);
    std::size_t index = SIZE_MAX;
    if (start == 1) {
      const auto found = variables_.find(part);
      value = found != variables_.end() ? &found->second : nullptr;
    } else if (const auto* list = value->If<Value::List>()) {
      const bool whole = std::from_chars(part.begin(), part.end(), index).ptr == part.end();
      value = whole && index < list->size() ? &(*list)[index] : nullptr;
    } else {
      value = value->Find(part);
    }
    start += part.size() + 1;
    if (value == nullptr)
      throw Error(Code::kBadArguments, "there is no " + Printable(word.substr(0, start - 1)));
  }
  return *value;
}

Value Shell::Read(std::string_view word, const Type& type) const {
  if (word == "@print") return NewPrinter();
  return word.starts_with('$') ? FitArgument(Variable(word), type) : ReadWord(word, type);
}

std::vector<std::string> Shell::Candidates(Words words) {
  if (words.size() >= 2 && words[1] == "=") words.erase(words.begin(), words.begin() + 2);
  const Words commands = {"call", "describe", "drop", "emit", "exit",
                          "get",  "help",     "list", "set",  "vars"};
  const bool bare = words.empty() || std::ranges::find(commands, words[0]) == commands.end();
  if (bare) words.insert(words.begin(), "call");
  Words candidates = bare && words.size() == 1 ? commands : Words();
  const CallScope brief({.timeout = std::chrono::seconds(1)});
  static_cast<void>(Try([&] {
    if (words.size() == 2)
      return void(candidates = MembersFor(words[0], TargetFor(words[1]).description));
    for (const auto& [name, value] : variables_) candidates.push_back("$" + name);
    for (const std::string& name : words.size() == 1 ? node_.Names() : Words{"@print"})
      candidates.push_back(name);
  }));
  return candidates;
}

}  // namespace objwire::cli
