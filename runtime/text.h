// Text that came from a peer, a file or a command line.
#pragma once

#include <string>
#include <string_view>

namespace objwire {

// Text from outside made safe for one line of a log or terminal: control characters and
// bytes that are not UTF-8 become escapes, and text past `limit` bytes is cut.
std::string Printable(std::string_view text, std::size_t limit = 200);

bool IsUtf8(std::string_view text);

}  // namespace objwire
