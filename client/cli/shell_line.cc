#include "objwire/client/cli/shell_line.h"

#include <algorithm>

#include "objwire/runtime/value.h"

namespace objwire::cli {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

std::size_t WordLength(std::string_view text) {
  std::size_t depth = 0;
  bool quoted = false;
  std::size_t end = 0;
  for (; end < text.size() &&
         (quoted || depth > 0 || kSpaces.find(text[end]) == std::string_view::npos);
       ++end) {
    const char c = text[end];
    if (quoted && c == '\\') {
      ++end;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && (c == '[' || c == '{')) {
      ++depth;
    } else if (!quoted && depth > 0 && (c == ']' || c == '}')) {
      --depth;
    }
  }
  if (quoted || depth > 0)
    throw Error(Code::kBadArguments, std::string(quoted ? "a quote" : "a bracket") +
                                         " is left open in " + Printable(text, 60));
  return end;
}

bool IsVariable(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return c == '_' || (c < 0x80 && std::isalnum(c) != 0);
  });
}

}  // namespace

ShellLine ParseShellLine(std::string_view line) {
  ShellLine parsed;
  for (;;) {
    line.remove_prefix(std::min(line.find_first_not_of(kSpaces), line.size()));
    if (line.empty() || line[0] == '#') break;
    line.remove_prefix(parsed.words.emplace_back(line.substr(0, WordLength(line))).size());
  }
  if (parsed.words.size() < 2 || parsed.words[1] != "=") return parsed;
  parsed.variable = parsed.words[0].substr(parsed.words[0].starts_with('$') ? 1 : 0);
  parsed.words.erase(parsed.words.begin(), parsed.words.begin() + 2);
  if (!IsVariable(parsed.variable))
    throw Error(Code::kBadArguments, "a variable's name has only letters, digits and underscores");
  if (parsed.words.empty()) throw Error(Code::kBadArguments, "nothing follows the =");
  return parsed;
}

}  // namespace objwire::cli
