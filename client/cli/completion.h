// Completion for bash and zsh. Their scripts only ask `objwire complete`, and quote what it says.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace objwire::cli {

std::string CompletionScript(const std::string& shell);

// `words` follow the program's name; the last is the one being typed, and may be empty.
std::vector<std::string> Complete(const CLI::App& app, const std::vector<std::string>& words);

// Sees through the options of a command line to its other words.
struct Positionals {
  const CLI::App* command = nullptr;
  std::vector<std::size_t> places;  // Of the words after the command's own.
  bool wants_value = false;         // The last word is an option that needs one.
};
// It stops at `enough(so_far)`, as what follows may look like options and be arguments.
Positionals FindPositionals(const CLI::App& app, const std::vector<std::string>& words,
                            bool (*enough)(const Positionals&));

}  // namespace objwire::cli
