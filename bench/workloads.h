// The calls that objwire-bench times; docs/performance.md describes each.
#pragma once

#include <objwire/objwire.h>
#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

namespace objwire::bench {

// The object that the server process publishes.
Ref NewService();

struct Trial {
  Node& node;
  Ref service;
  NodeOptions options;           // How `node` connected.
  std::vector<pid_t> processes;  // The one that listens comes first, and the server last.
  double seconds;
};

struct Workload {
  const char* name;
  std::string (*run)(const Trial& trial);  // Returns the members of a JSON object.
};

std::span<const Workload> Workloads();

}  // namespace objwire::bench
