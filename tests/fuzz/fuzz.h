// What the fuzz targets share. Each defines Fuzz, and libFuzzer or replay.cc calls it.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "objwire/runtime/error.h"

namespace objwire::fuzz {

// An Error is a refusal, and so a right answer. Any other exception is a finding.
void Fuzz(std::string_view input);

inline void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "violated: %s\n", what);
  std::abort();
}

// Reads an input as a series of decisions, which are all 0 once it is used up.
class Choices {
 public:
  explicit Choices(std::string_view input) : rest_(input) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  std::string_view Bytes(std::size_t most) {
    const std::string_view bytes = rest_.substr(0, most);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  std::uint32_t Below(std::uint32_t limit) {
    std::uint32_t number = 0;
    for (const char byte : Bytes(limit > 256 ? 3 : 1))
      number = number << 8 | static_cast<std::uint8_t>(byte);
    return number % limit;
  }

 private:
  std::string_view rest_;
};

}  // namespace objwire::fuzz
