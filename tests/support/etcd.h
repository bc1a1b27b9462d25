// A real one-member etcd on loopback ports, for tests and benchmarks.
#pragma once

#include <optional>

#include "objwire/tests/support/process.h"

namespace objwire::testing {

// One that was free a moment ago.
int FreePort();

class Etcd {
 public:
  // Returns once it has a leader. With `certificate`, a PEM file with its key, it speaks HTTPS.
  explicit Etcd(std::string certificate = "", std::vector<std::string> flags = {});

  // One for the whole process, which lives as long as the thread that first asks for it.
  static Etcd& Shared();

  std::string url() const;
  void Kill() { process_.reset(); }
  // With the data and the port that it had.
  void Restart();

 private:
  const TemporaryFolder folder_{"/dev/shm"};  // So that no write waits for a busy disk.
  const std::string certificate_;
  const std::vector<std::string> flags_;
  int port_ = 0;
  int peer_port_ = 0;
  std::optional<Process> process_;
};

}  // namespace objwire::testing
