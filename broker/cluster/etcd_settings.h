// How to reach etcd.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace objwire::broker {

struct EtcdSettings {
  // Such as "https://host:2379". With none there is no cluster.
  std::vector<std::string> endpoints;
  std::string prefix = "/objwire/";
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;  // By default the certificate's own file.
  std::string user;
  std::string password;
  std::chrono::seconds lease{5};  // The broker lengthens it to suit its silence_timeout.

  friend bool operator==(const EtcdSettings&, const EtcdSettings&) = default;
};

// Throws kMisuse for settings that could never work, or that are unsafe unless `insecure`.
void Check(const EtcdSettings& settings, bool insecure);

// What the files hold, together, so that a change can be noticed. Throws kMisuse.
std::string ReadTlsFiles(const EtcdSettings& settings);

}  // namespace objwire::broker
