#include "objwire/client/io/cpus.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>

namespace objwire::io {
namespace {

// With no quota, the first number is "max" or -1.
std::optional<double> QuotaOfGroup(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    if (quota > 0) std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> ReadCpuQuota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is NUMBER:CONTROLLERS:PATH, and version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    const auto top = root / "sys/fs/cgroup" / controllers;
    // In a container the path may not exist, as the top is the container's own group.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = QuotaOfGroup(top / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

Cpus Cpus::From(std::size_t allowed_cores, std::optional<double> quota) {
  const auto allowed = static_cast<double>(allowed_cores);
  const double usable = std::min(allowed, quota.value_or(allowed));
  return {static_cast<std::size_t>(std::ceil(usable)), usable >= std::min(allowed, 2.0)};
}

Cpus Cpus::OfThisProcess() {
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return From(allowed, ReadCpuQuota("/"));
}

}  // namespace objwire::io
