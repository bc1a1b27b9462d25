#include "objwire/client/cli/completion.h"

#include <CLI/CLI.hpp>

#include "objwire/client/cli/program.h"
#include "objwire/client/cli/request.h"

namespace objwire::cli {
namespace {

// Bash splits words at colons, so the line is split again here, and what precedes one is cut off.
constexpr const char* kBash = R"script(_objwire() {
  local line=${COMP_LINE:0:COMP_POINT} words found typed
  read -ra words <<<"$line"
  [[ $line != *' ' ]] || words+=('')
  typed=${words[-1]}
  [[ $COMP_WORDBREAKS == *:* ]] && typed=${typed%"${typed##*:}"} || typed=
  COMPREPLY=()
  while IFS= read -r found; do
    printf -v found %q "${found#"$typed"}"
    COMPREPLY+=("${found#\'\'}")
  done < <("$1" complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _objwire objwire
)script";

constexpr const char* kZsh = R"script(#compdef objwire
_objwire() {
  local -a found
  found=(${(f)"$(${words[1]} complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
if [[ $funcstack[1] == _objwire ]]; then _objwire "$@"; else compdef _objwire objwire; fi
)script";

// The broker and credentials are those of the line being completed.
Node ConnectAsTyped(std::vector<std::string> words) {
  CLI::App typed;
  NodeOptions options{.connect_timeout = std::chrono::seconds(1)};
  AddConnectOptions(typed, options);
  std::ranges::reverse(words);
  typed.allow_extras()->parse(words);
  return Node::Connect(options);
}

std::vector<std::string> Candidates(const CLI::App& app, const std::vector<std::string>& words,
                                    bool option) {
  const Positionals found = FindPositionals(app, words, [](const Positionals&) { return false; });
  const CLI::App& command = found.command != nullptr ? *found.command : app;
  std::vector<std::string> candidates;
  if (found.wants_value) return candidates;
  if (option) {
    for (const CLI::App* level : {&command, &app}) {
      for (const CLI::Option* one : level->get_options()) {
        for (const std::string& name : one->get_lnames()) candidates.push_back("--" + name);
      }
    }
    return candidates;
  }
  if (found.places.empty()) {
    for (const CLI::App* next : command.get_subcommands({})) candidates.push_back(next->get_name());
  }
  if (command.get_option_no_throw("NAME") == nullptr) return candidates;
  const CallScope brief({.timeout = std::chrono::seconds(1)});
  Node node = ConnectAsTyped(words);
  if (found.places.empty() || command.get_name() == "top") return node.Names();
  if (found.places.size() > 1) return {};
  return MembersFor(command.get_name(), objwire::Describe(node.Lookup(words[found.places[0]])));
}

}  // namespace

std::string CompletionScript(const std::string& shell) { return shell == "zsh" ? kZsh : kBash; }

Positionals FindPositionals(const CLI::App& app, const std::vector<std::string>& words,
                            bool (*enough)(const Positionals&)) {
  Positionals found;
  for (std::size_t i = 0; i < words.size() && !enough(found); ++i) {
    if (std::exchange(found.wants_value, false)) continue;
    if (words[i].starts_with('-') && words[i] != "-") {
      const CLI::Option* option =
          found.command != nullptr ? found.command->get_option_no_throw(words[i]) : nullptr;
      if (option == nullptr) option = app.get_option_no_throw(words[i]);
      found.wants_value = option != nullptr && option->get_items_expected_max() > 0;
    } else if (found.command != nullptr) {
      found.places.push_back(i);
    } else {
      const auto named =
          app.get_subcommands([&](const CLI::App* one) { return one->check_name(words[i]); });
      if (named.empty()) break;
      found.command = named[0];
    }
  }
  return found;
}

std::vector<std::string> Complete(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty()) return {};
  const std::string& partial = words.back();
  const auto all = Try(
      [&] { return Candidates(app, {words.begin(), words.end() - 1}, partial.starts_with('-')); });
  std::vector<std::string> candidates = all.ok() ? all.value() : std::vector<std::string>();
  std::erase_if(candidates,
                [&partial](const std::string& word) { return !word.starts_with(partial); });
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  return candidates;
}

}  // namespace objwire::cli
