#include "objwire/client/options.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "objwire/runtime/value.h"

namespace objwire {

std::string ReadTokenFile(const std::string& path) {
  constexpr std::size_t kLongestFile = 2048;
  const auto fault = [&path](const std::string& what) {
    return Error(Code::kMisuse, "the token file " + Printable(path) + " " + what);
  };
  std::ifstream file(path, std::ios::binary);
  std::string text(kLongestFile + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw fault(std::string("cannot be read: ") + std::strerror(errno));
  text.resize(file.gcount());
  if (text.size() > kLongestFile) throw fault("is longer than 2 KiB");
  if (!IsUtf8(text) || text.find('\0') != std::string::npos)
    throw fault("is not UTF-8 text; save it as UTF-8");
  std::istringstream words(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text);
  std::string token;
  if (!(words >> token)) throw fault("is empty");
  if (std::string more; words >> more)
    throw fault("must hold one token, with no spaces and no other lines");
  return token;
}

}  // namespace objwire
