// The syntax of one line of `objwire shell`.
#pragma once

#include <string>
#include <vector>

namespace objwire::cli {

struct ShellLine {
  std::string variable;  // From `NAME = ...`; or empty.
  std::vector<std::string> words;
};

// Words end at white space outside JSON's quotes and brackets, and one that starts with # ends the
// line. Throws kBadArguments.
ShellLine ParseShellLine(std::string_view line);

}  // namespace objwire::cli
