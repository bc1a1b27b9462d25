// The names of Unix users. The system may ask a directory server for one, and take seconds.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "objwire/client/io/scheduler.h"

namespace objwire::access {

// It remembers each name for as long as it lives. For one scheduler's I/O thread.
class UserNames {
 public:
  using Done = std::function<void(const Result<std::string>&)>;
  // Blocks. A user with no name goes by its number. Throws kOverloaded if the system cannot tell.
  static std::string AskSystem(uid_t user);

  explicit UserNames(io::Scheduler& scheduler, std::function<std::string(uid_t)> ask = AskSystem)
      : scheduler_(scheduler), ask_(std::move(ask)) {}

  // `done` runs now, or later on the I/O thread. `owner` keeps this alive until then.
  void Find(uid_t user, std::shared_ptr<void> owner, Done done);

 private:
  static constexpr std::size_t kMostWaiting = 1024;  // For one user.

  io::Scheduler& scheduler_;
  const std::function<std::string(uid_t)> ask_;
  std::map<uid_t, std::string> known_;
  std::map<uid_t, std::vector<Done>> waiting_;
};

}  // namespace objwire::access
