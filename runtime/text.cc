#include "objwire/runtime/text.h"

#include <utf8.h>

#include <cstdint>

namespace objwire {

std::string Printable(std::string_view text, std::size_t limit) {
  const bool cut = text.size() > limit;
  text = text.substr(0, limit);
  std::string out;
  const auto escape = [&out](unsigned char byte) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    out += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
  };
  while (!text.empty()) {
    const std::size_t valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    for (std::size_t i = 0; i < valid; ++i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      if (byte < 0x20 || byte == 0x7f) {
        escape(byte);
      } else if (byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {
        escape(text[++i]);  // Terminals obey U+0080 to U+009F too.
      } else {
        out += text[i];
      }
    }
    if (valid == text.size()) break;
    escape(text[valid]);
    text.remove_prefix(valid + 1);
  }
  return cut ? out + "..." : out;
}

bool IsUtf8(std::string_view text) {
  // Most text is ASCII, which this passes a word at a time.
  std::size_t i = 0;
  for (std::uint64_t word = 0; i + sizeof word <= text.size(); i += sizeof word) {
    __builtin_memcpy(&word, text.data() + i, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (i < text.size() && static_cast<unsigned char>(text[i]) < 0x80) ++i;
  return i == text.size() || utf8::is_valid(text.begin() + i, text.end());
}

}  // namespace objwire
