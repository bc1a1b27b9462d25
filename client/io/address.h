// Where nodes listen and connect.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace objwire::io {

struct Address {
  enum class Scheme : std::uint8_t { kUnix, kTcp, kTls };

  // "unix:///path", "tcp://host:port" or "tls://host:port". Throws kMisuse.
  static Address Parse(std::string_view text);
  // Separated by commas.
  static std::vector<Address> ParseList(std::string_view text);
  // The user's own broker: in $XDG_RUNTIME_DIR, or else in a folder of the user's under /tmp.
  static Address Default();
  bool IsDefault() const;

  std::string ToString() const;
  friend bool operator==(const Address&, const Address&) = default;

  Scheme scheme = Scheme::kUnix;
  std::string place;  // A path or a host.
  std::uint16_t port = 0;
};

}  // namespace objwire::io
