#include "objwire/client/input/text_file.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "objwire/runtime/value.h"

namespace objwire::input {

std::string ReadTextFile(const std::string& path, const std::string& what, std::size_t longest) {
  const auto fault = [&](const std::string& why) {
    return Error(Code::kMisuse, what + " " + Printable(path) + " " + why);
  };
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> block{}; file && text.size() <= longest;) {
    file.read(block.data(), block.size());
    text.append(block.data(), file.gcount());
  }
  if (!file.is_open() || file.bad())
    throw fault(std::string("cannot be read: ") + std::strerror(errno));
  if (text.size() > longest)
    throw fault("is longer than " + std::to_string(longest >> 10) + " KiB");
  if (!IsUtf8(text) || text.find('\0') != std::string::npos)
    throw fault("is not UTF-8 text; save it as UTF-8");
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

std::string ReadTokenFile(const std::string& path) {
  const auto fault = [&path](const std::string& what) {
    return Error(Code::kMisuse, "the token file " + Printable(path) + " " + what);
  };
  std::istringstream words(ReadTextFile(path, "the token file", 2048));
  std::string token;
  if (!(words >> token)) throw fault("is empty");
  if (std::string more; words >> more)
    throw fault("must hold one token, with no spaces and no other lines");
  return token;
}

}  // namespace objwire::input
