#include "objwire/tests/support/etcd.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>
#include <stdexcept>

namespace objwire::testing {

namespace {

// Empty if the address is taken.
template <class Address>
std::optional<int> Bound(int family, const Address& address) {
  const int bound = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(bound, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return bound;
  close(bound);
  return std::nullopt;
}

}  // namespace

// From below the kernel's own range, so that no outgoing connection takes it meanwhile. An abstract
// socket named after it, which is never closed, keeps every other test from choosing it too.
int FreePort() {
  for (std::random_device random;;) {
    const auto port = static_cast<std::uint16_t>(10'000 + random() % 20'000);
    sockaddr_un name{.sun_family = AF_UNIX};
    ("objwire-test-port-" + std::to_string(port)).copy(name.sun_path + 1, sizeof name.sun_path - 1);
    if (!Bound(AF_UNIX, name)) continue;
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (const std::optional<int> probe = Bound(AF_INET, address)) return close(*probe), port;
  }
}

Etcd::Etcd(std::string certificate, std::vector<std::string> flags)
    : certificate_(std::move(certificate)),
      flags_(std::move(flags)),
      port_(FreePort()),
      peer_port_(FreePort()) {
  Restart();
}

Etcd& Etcd::Shared() {
  static Etcd etcd;
  return etcd;
}

std::string Etcd::url() const {
  return (certificate_.empty() ? "http" : "https") + ("://127.0.0.1:" + std::to_string(port_));
}

void Etcd::Restart() {
  const std::string peer = "http://127.0.0.1:" + std::to_string(peer_port_);
  // Its log is read until it is ready, and then dropped, so that it never fills the pipe.
  const char* const script =
      R"(exec etcd "$@" > >(grep -m 1 'serving.* client' || echo failed; exec cat >/dev/null) 2>&1)";
  std::vector<std::string> command = {"bash",
                                      "-c",
                                      script,
                                      "etcd",
                                      "--data-dir=" + folder_.Path("data"),
                                      "--listen-client-urls=" + url(),
                                      "--advertise-client-urls=" + url(),
                                      "--listen-peer-urls=" + peer,
                                      "--initial-advertise-peer-urls=" + peer,
                                      "--initial-cluster=default=" + peer,
                                      "--heartbeat-interval=20",
                                      "--election-timeout=200"};
  if (!certificate_.empty())
    command.insert(command.end(), {"--cert-file=" + certificate_, "--key-file=" + certificate_});
  command.insert(command.end(), flags_.begin(), flags_.end());
  if (process_.emplace(command).ReadLine() == "failed")
    throw std::runtime_error("etcd did not start; `./dev setup` installs it");
}

}  // namespace objwire::testing
