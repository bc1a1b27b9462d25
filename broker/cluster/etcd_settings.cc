#include "objwire/broker/cluster/etcd_settings.h"

#include <arpa/inet.h>

#include "objwire/broker/cluster/etcd_client.h"
#include "objwire/client/input/text_file.h"
#include "objwire/client/io/address.h"
#include "objwire/runtime/text.h"

namespace objwire::broker {

void Check(const EtcdSettings& settings, bool insecure) {
  for (const std::string& url : settings.endpoints) {
    const auto fault = [&url](const std::string& what) {
      return Error(Code::kMisuse, "the etcd endpoint \"" + Printable(url) + "\" " + what);
    };
    const bool plain = url.starts_with("http://");
    const Result<io::Address> address =
        Try([&] { return io::Address::Parse("tcp" + url.substr(url.find("://"))); });
    if ((!plain && !url.starts_with("https://")) || !address.ok() ||
        url.find('@') != std::string::npos)
      throw Error(Code::kMisuse, "an etcd endpoint must be https://host:port or http://host:port");
    const std::string& host = address.value().place;
    in_addr numeric{};
    const bool loopback =
        host == "localhost" || host == "::1" ||
        (inet_pton(AF_INET, host.c_str(), &numeric) == 1 && host.starts_with("127."));
    if (plain && !loopback && !insecure)
      throw fault(
          "is not on loopback, and is not encrypted; use https://, or allow it with --insecure");
  }
  if (settings.prefix.empty() || !settings.prefix.ends_with('/'))
    throw Error(Code::kMisuse, "the etcd prefix must end with a slash");
  ReadTlsFiles(settings);
  const EtcdClient loads_the_certificate(settings, {});
}

std::string ReadTlsFiles(const EtcdSettings& settings) {
  std::string content;
  for (const std::string& file : {settings.ca_file, settings.certificate_file, settings.key_file}) {
    if (!file.empty())
      content += input::ReadTextFile(file, "the TLS file for etcd", std::size_t{4} << 20);
  }
  return content;
}

}  // namespace objwire::broker
