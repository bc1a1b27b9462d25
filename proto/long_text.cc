// Payloads are checked with simdjson's vector code, which the runtime's IsUtf8 does without. It is
// apart, as that header is slow to compile.
#include <simdjson.h>

#include "objwire/proto/coder.h"

namespace objwire::proto {

void CheckLongUtf8(std::string_view text) {
  if (simdjson::validate_utf8(text.data(), text.size())) return;
  throw Error(Code::kBadArguments,
              "the string \"" + Printable(text, 60) + "\" is not valid UTF-8; send it as bytes");
}

}  // namespace objwire::proto
