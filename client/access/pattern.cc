#include "objwire/client/access/pattern.h"

namespace objwire::access {

std::string_view TakePart(std::string_view& rest) {
  const std::size_t dot = rest.find('.');
  const std::string_view part = rest.substr(0, dot);
  rest = dot == std::string_view::npos ? std::string_view() : rest.substr(dot + 1);
  return part;
}

bool PatternMatches(std::string_view pattern, std::string_view name) {
  while (pattern.data() != nullptr && name.data() != nullptr) {
    const std::string_view wanted = TakePart(pattern);
    if (wanted == "**") return true;
    if (const std::string_view part = TakePart(name); wanted == "*" ? part == "**" : wanted != part)
      return false;
  }
  return pattern.data() == name.data();
}

bool PatternsOverlap(std::string_view a, std::string_view b) {
  while (a.data() != nullptr && b.data() != nullptr) {
    const std::string_view of_a = TakePart(a);
    const std::string_view of_b = TakePart(b);
    if (of_a == "**" || of_b == "**") return true;
    if (of_a != of_b && of_a != "*" && of_b != "*") return false;
  }
  return a.data() == b.data();
}

}  // namespace objwire::access
