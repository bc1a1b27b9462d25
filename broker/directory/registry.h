// Which broker has the owners of each name. The objects themselves are in each broker's Directory.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "objwire/client/node/claim.h"
#include "objwire/runtime/error.h"

namespace objwire::broker {

using nodes::MakeClaim;
using nodes::NodeOf;
using nodes::Supersedes;

struct Claimant {
  std::uint64_t broker = 0;
  std::uint64_t claim = 0;
  bool replica = false;

  friend bool operator==(const Claimant&, const Claimant&) = default;
};

// Thread-safe. Claims and releases of one name take effect in the order made. Callbacks run on any
// thread, perhaps before the call returns, and never under a lock of the registry's.
class Registry {
 public:
  using Done = std::function<void(const Result<void>&)>;
  struct Events {
    std::function<void(const std::string& name)> changed;  // Claimants gives a new answer.
    std::function<void(const std::string& name, std::uint64_t claim)> lost;  // To another broker.
  };

  virtual ~Registry() = default;

  // Before all else, and once. No callback runs after Stop has returned.
  virtual void Start(Events events) = 0;
  virtual void Stop() = 0;

  // Succeeds if the name is free, is held at any broker by a claim that this supersedes, or is
  // shared by replicas and this is one. Otherwise it fails with kNameTaken, or kUnreachable.
  // If the error says that it may have run, release the claim.
  virtual void Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) = 0;
  // Does nothing unless this broker holds that claim.
  virtual void Release(const std::string& name, std::uint64_t claim, Done done) = 0;

  // As last heard; it never waits.
  virtual std::vector<Claimant> Claimants(const std::string& name) const = 0;
  // These see every claim that has succeeded; or, while that cannot be known, what was last heard.
  virtual void Read(const std::string& name, std::function<void(std::vector<Claimant>)> done) = 0;
  virtual void List(std::function<void(std::vector<std::string>)> done) = 0;
};

// For a broker that stands alone.
class MemoryRegistry final : public Registry {
 public:
  explicit MemoryRegistry(std::uint64_t broker) : broker_(broker) {}

  void Start(Events events) override { events_ = std::move(events); }
  void Stop() override {}
  void Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) override;
  void Release(const std::string& name, std::uint64_t claim, Done done) override;
  std::vector<Claimant> Claimants(const std::string& name) const override;
  void Read(const std::string& name, std::function<void(std::vector<Claimant>)> done) override;
  void List(std::function<void(std::vector<std::string>)> done) override;

 private:
  const std::uint64_t broker_;
  Events events_;
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Claimant>> claimants_;
};

Error NameTaken(const std::string& name, const std::string& claimant, bool by_replica);

}  // namespace objwire::broker
