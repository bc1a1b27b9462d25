// The shell's lines, and each of their words as an argument.
#include <algorithm>

#include "objwire/client/cli/json.h"
#include "objwire/client/cli/shell_line.h"
#include "objwire/runtime/type_of.h"
#include "objwire/tests/fuzz/fuzz.h"

namespace objwire::fuzz {

void Fuzz(std::string_view input) {
  for (const std::string& word : cli::ParseShellLine(input).words) {
    const Type& any = TypeOf<Value>();
    const std::string json = cli::ToJson(cli::ReadArgument(word, any), any);
    Require(std::ranges::none_of(json, [](unsigned char c) { return c < ' '; }), "text stays text");
    const Result<Value> back = Try([&] { return cli::ReadArgument(json, any); });
    Require(back.ok() && cli::ToJson(back.value(), any) == json, "what is printed can be typed");
  }
}

}  // namespace objwire::fuzz
