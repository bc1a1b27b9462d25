#include "objwire/client/cli/stubs.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace objwire::cli::stubs {
namespace {

bool IsLetter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }
bool IsWordPart(char letter) {
  return IsLetter(letter) || letter == '_' || (letter >= '0' && letter <= '9');
}

}  // namespace

// Both languages keep names that start with an underscore for themselves.
bool IsIdentifier(std::string_view text) {
  return !text.empty() && IsLetter(text[0]) && std::ranges::all_of(text, IsWordPart);
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f || letter == '"' || letter == '\\') {
      quoted += letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                : std::format("\\{:03o}", byte);
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

void CheckSize(int depth, const std::string& spelling) {
  if (depth > 100 || spelling.size() > 100'000)
    throw Error(Code::kTooLarge, "a type is nested too deep, or is too long to write down");
}

Identifiers::Identifiers(std::string_view reserved)
    : taken_(std::ranges::to<std::set<std::string>>(std::views::split(reserved, ' '))) {}

std::string Identifiers::Take(std::string_view text) {
  std::string base(text);
  if (!IsIdentifier(base)) {
    base.clear();
    for (const char letter : text) {
      if (IsWordPart(letter) && letter != '_')
        base += letter;
      else if (!base.empty() && !base.ends_with('_'))
        base += '_';
    }
    if (base.ends_with('_')) base.pop_back();
    if (!IsIdentifier(base)) base = "x" + base;
  }
  std::string name = taken_.contains(base) ? base + '_' : base;
  while (!taken_.insert(name).second) name = base + std::to_string(++last_number_);
  return name;
}

}  // namespace objwire::cli::stubs
