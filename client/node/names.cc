#include "objwire/client/node/names.h"

#include "objwire/client/access/pattern.h"

namespace objwire::nodes {
namespace {

void CheckParts(std::string_view text, bool wildcards) {
  CheckName(text);
  for (std::string_view rest = text; rest.data() != nullptr;) {
    const std::string_view part = access::TakePart(rest);
    if (wildcards && (part == "*" || (part == "**" && rest.data() == nullptr))) continue;
    if (part.empty() || part.find('*') != std::string_view::npos) {
      throw Error(
          Code::kBadArguments,
          "\"" + std::string(text) + "\" is no topic" +
              (wildcards ? " pattern: each dotted part is a word or *, and the last may be **"
                         : ": each dotted part is a word with no *"));
    }
  }
}

}  // namespace

void CheckName(std::string_view name) {
  constexpr std::size_t kLongest = 255;
  if (name.empty() || name.size() > kLongest || name.find(' ') != std::string_view::npos ||
      Printable(name, kLongest) != name) {
    throw Error(Code::kBadArguments, "\"" + Printable(name, 60) +
                                         "\" is no name: a name is 1 to 255 bytes of UTF-8, with "
                                         "no spaces or control characters");
  }
}

void CheckTopic(std::string_view topic) { CheckParts(topic, false); }
void CheckTopicPattern(std::string_view pattern) { CheckParts(pattern, true); }

Error NoSuchName(std::string_view name) {
  return {Code::kNoSuchName,
          "nothing is published as \"" + Printable(name) + "\"; `objwire list` shows what is"};
}

}  // namespace objwire::nodes
