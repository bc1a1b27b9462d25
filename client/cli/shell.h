// `objwire shell`: runs lines, with variables that keep references alive between them.
#pragma once

#include <map>

#include "objwire/client/cli/commands.h"
#include "objwire/client/cli/request.h"

namespace objwire::cli {

class Shell {
 public:
  explicit Shell(Node& node) : node_(node) {}

  // Returns false for `exit`.
  bool Run(std::string_view line);
  // What could come after these words. It throws nothing, and gives up soon.
  std::vector<std::string> Candidates(std::vector<std::string> words);

 private:
  using Words = std::vector<std::string>;
  // With the JSON that shows it, or none for no result.
  struct Outcome {
    Value value;
    std::optional<std::string> json;
  };

  Outcome Evaluate(const Words& words);
  bool RunCommand(const Words& words);
  Target TargetFor(const std::string& word);
  Value Variable(std::string_view word) const;
  Value Read(std::string_view word, const Type& type) const;

  Node& node_;
  std::map<std::string, Value, std::less<>> variables_;
};

// From the file, or standard input; at a terminal, with line editing.
void RunShell(const Command& command);

}  // namespace objwire::cli
