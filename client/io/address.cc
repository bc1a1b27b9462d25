#include "objwire/client/io/address.h"

#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "objwire/runtime/value.h"

namespace objwire::io {
namespace {

std::string DefaultPath() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  const std::string folder = runtime != nullptr && *runtime == '/'
                                 ? std::string(runtime) + "/objwire"
                                 : "/tmp/objwire-" + std::to_string(geteuid());
  return folder + "/broker.sock";
}

}  // namespace

Address Address::Parse(std::string_view text) {
  const auto fault = [text](const std::string& what) {
    return Error(Code::kMisuse, "the address \"" + Printable(text) + "\" " + what);
  };
  if (Printable(text, text.size()) != text) throw fault("has a control character");
  if (constexpr std::string_view kUnix = "unix://"; text.starts_with(kUnix)) {
    const std::string_view path = text.substr(kUnix.size());
    if (!path.starts_with('/'))
      throw fault("needs an absolute path, as in unix:///run/objwire.sock");
    if (path.size() >= sizeof(sockaddr_un::sun_path))
      throw fault("has a path longer than the 107 bytes that a Unix socket allows");
    return {Scheme::kUnix, std::string(path)};
  }
  constexpr std::string_view kTcp = "tcp://";
  const bool is_tls = text.starts_with("tls://");
  if (!is_tls && !text.starts_with(kTcp))
    throw fault("must be unix:///path, tcp://host:port or tls://host:port");
  const std::string_view rest = text.substr(kTcp.size());
  const std::size_t colon = rest.rfind(':');
  if (colon == 0 || colon == std::string_view::npos)
    throw fault("needs a host and a port, as in tcp://127.0.0.1:7400");
  std::string_view host = rest.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  Address address{is_tls ? Scheme::kTls : Scheme::kTcp, std::string(host)};
  const auto [end, error] =
      std::from_chars(rest.data() + colon + 1, rest.data() + rest.size(), address.port);
  if (error != std::errc() || end != rest.data() + rest.size())
    throw fault("needs a port from 0 to 65535");
  return address;
}

std::vector<Address> Address::ParseList(std::string_view text) {
  std::vector<Address> addresses;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    std::string_view item = text.substr(start, end - start);
    item.remove_prefix(std::min(item.find_first_not_of(" \t\r\n"), item.size()));
    addresses.push_back(Parse(item.substr(0, item.find_last_not_of(" \t\r\n") + 1)));
    start = end + 1;
  }
  return addresses;
}

Address Address::Default() { return Parse("unix://" + DefaultPath()); }

bool Address::IsDefault() const { return scheme == Scheme::kUnix && place == DefaultPath(); }

std::string Address::ToString() const {
  if (scheme == Scheme::kUnix) return "unix://" + place;
  return (scheme == Scheme::kTls ? "tls://" : "tcp://") +
         (place.find(':') != std::string::npos ? "[" + place + "]" : place) + ":" +
         std::to_string(port);
}

}  // namespace objwire::io
