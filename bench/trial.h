// The processes of one measurement. Each of the others is this program again, playing a role.
#pragma once

#include <objwire/objwire.h>
#include <sys/types.h>

#include <list>
#include <string>
#include <vector>

#include "objwire/tests/support/etcd.h"

namespace objwire::bench {

// What a process that a Stage started is told.
struct Part {
  std::string role;
  NodeOptions options;
  std::string etcd;
};
int Play(Part part);

// The brokers and the server for one transport.
class Stage {
 public:
  Stage(const std::string& transport, std::size_t largest_message);
  ~Stage();

  // Starts a client that plays `role`, and returns once that has printed a line.
  testing::Process& StartHelper(const std::string& role);

  NodeOptions options;     // For a client.
  std::string far_broker;  // In a cluster, the server's.
  std::vector<pid_t>
      processes;  // The one that clients connect to comes first, and the server last.

 private:
  // Returns the first line that it prints.
  std::string Start(const std::string& role, const std::string& address);

  const testing::TemporaryFolder folder_;
  std::string certificate_;
  std::optional<testing::Etcd> etcd_;
  std::list<testing::Process> children_;
};

struct Trial {
  Stage& stage;
  Node& node;
  Ref service;
  double seconds;
};

struct Workload {
  std::string name;
  std::function<std::string(const Trial& trial)> run;  // Returns the members of a JSON object.
  const char* only_on = nullptr;                       // Transports, with commas between them.
  std::size_t largest_message = 0;  // The limit is raised only if this is past it.
};

// Ends the program with a message unless `condition` holds.
void Check(bool condition, const char* what);

}  // namespace objwire::bench
