// The registry of a cluster. Under the prefix, etcd holds
//
//   members/BROKER       {"address": ..., "secret": ...}
//   names/NAME           "BROKER CLAIM", for a name with one owner
//   names/NAME NODE     the same, for each replica
//
// A claim is a transaction that is fenced by revision. One thread sends them, many to a request.
// Whenever the mirror disagrees with what this broker holds, it asks etcd and settles the matter,
// which also mends the effects of a request whose answer was lost.
#pragma once

#include <deque>

#include "objwire/broker/cluster/etcd_lease.h"
#include "objwire/broker/cluster/etcd_mirror.h"
#include "objwire/broker/cluster/mesh.h"
#include "objwire/broker/directory/registry.h"

namespace objwire::broker {

class EtcdRegistry final : public Registry {
 public:
  EtcdRegistry(const EtcdSettings& settings, std::uint64_t broker, const Member& self,
               std::function<void(Members)> members_changed);
  ~EtcdRegistry() override { Stop(); }

  // Throws kDenied if etcd refuses this broker's credentials.
  void Start(Events events) override;
  void Stop() override;
  void Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) override;
  void Release(const std::string& name, std::uint64_t claim, Done done) override;
  std::vector<Claimant> Claimants(const std::string& name) const override;
  void Read(const std::string& name, std::function<void(std::vector<Claimant>)> done) override;
  void List(std::function<void(std::vector<std::string>)> done) override;

  std::optional<Error> trouble() const { return lease_.trouble(); }

 private:
  struct Operation {
    enum class Kind : std::uint8_t {
      kClaim,
      kRelease,
      kSettle,  // Makes etcd agree with `held_` about one key, but takes nothing from others.
      kRead,
      kList,
    };
    Kind kind;
    std::string name;
    std::uint64_t claim = 0;
    bool replica = false;
    Done done;
    std::function<void(std::vector<Claimant>)> read;
    std::function<void(std::vector<std::string>)> listed;
    Json fence;  // The comparisons under which a claim may replace what it found.
  };
  using Kind = Operation::Kind;

  std::string KeyOf(const std::string& name, std::uint64_t claim, bool replica) const;
  std::string NameIn(const std::string& key) const;
  Json RangeOf(const std::string& name) const;
  std::string ValueOf(std::uint64_t claim) const;  // In base64.
  Claimant Parse(const std::string& key, const std::string& value) const;
  std::vector<std::string> NamesIn(const EtcdMirror::Values& values) const;
  void Enqueue(Operation operation);

  // On the mirror's thread, or the lease's.
  void KeysChanged(const std::vector<std::string>& keys);
  void SettleAll();

  // On the writer's thread.
  void Run();
  std::vector<Operation> NextBatch();
  Json RequestFor(const Operation& operation);
  // These return true if the operation must be sent again. Fail ends claims and reads; a release
  // it reports as done, and has repeated until etcd takes it.
  bool Finish(Operation& operation, const Json& response);
  bool Contest(Operation& operation, const Json& entries);
  bool Fail(Operation& operation, const Error& error);
  bool Holds(const Operation& operation) const;

  const std::string names_;
  const std::string members_;
  const std::uint64_t broker_;
  const std::function<void(Members)> members_changed_;
  Events events_;

  mutable std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<Operation> queue_;
  // The claim for each key; only the writer changes it.
  std::map<std::string, std::uint64_t> held_;
  bool stopped_ = false;

  EtcdMirror mirror_;
  EtcdLease lease_;
  EtcdClient writer_;
};

}  // namespace objwire::broker
