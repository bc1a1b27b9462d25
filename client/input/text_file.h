// Small files as people save them. Both throw kMisuse, naming the file and the cause.
#pragma once

#include <string>

namespace objwire::input {

// The content of a UTF-8 file without its byte-order mark. `what` is how errors speak of it.
std::string ReadTextFile(const std::string& path, const std::string& what, std::size_t longest);

// The one token in a file, without the white space around it.
std::string ReadTokenFile(const std::string& path);

}  // namespace objwire::input
