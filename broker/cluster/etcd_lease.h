// A broker's lease in etcd, and the key that lists it as a member. All that a broker writes is
// under its lease, so it goes when the broker does, by etcd's clock alone.
#pragma once

#include <optional>

#include "objwire/broker/cluster/etcd_client.h"

namespace objwire::broker {

// Thread-safe.
class EtcdLease {
 public:
  EtcdLease(const EtcdSettings& settings, std::string key, std::string value);

  // Returns after the first attempt, and throws kDenied if etcd refused that. `renewed` runs on the
  // lease's thread whenever a new lease has replaced a lost one.
  void Start(std::function<void()> renewed);
  // Removes the member's key, and leaves the lease to run out.
  void Stop();

  std::int64_t id() const { return id_; }
  // Why etcd counts as out of reach, if it does.
  std::optional<Error> trouble() const;

 private:
  void Refresh();
  void Note(const Result<void>& attempt);

  const std::chrono::seconds life_;
  const std::string key_;
  const std::string value_;
  std::function<void()> renewed_;
  std::atomic<std::int64_t> id_{0};
  mutable std::mutex mutex_;
  std::optional<Error> trouble_;
  EtcdClient client_;
};

}  // namespace objwire::broker
