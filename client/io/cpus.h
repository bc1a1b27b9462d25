// How much processor this process may use.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace objwire::io {

struct Cpus {
  // From the affinity of this thread, and the quota of its control group.
  static Cpus OfThisProcess();
  static Cpus From(std::size_t allowed_cores, std::optional<double> quota);

  std::size_t cores = 1;  // How many threads can be kept busy.
  // False if polling at both ends of a connection would use up the quota. The kernel would then
  // stop the whole group for the rest of its period, which is 100 ms by default.
  bool can_poll = true;
};

// In cores: the least quota of this process's control group and those above it, in either version
// of the kernel's interface. `root` stands for "/".
std::optional<double> ReadCpuQuota(const std::filesystem::path& root);

}  // namespace objwire::io
