// One thread of a simulated program. It uses only the public API, and does random things with it.
#pragma once

#include "objwire/tests/simulation/actor.h"

namespace objwire::simulation {

// What one run is made of. Its seed decides.
struct Plan {
  int nodes = 0;
  bool policy = false;      // One that grants everything, so that references are guarded.
  bool faults = false;      // Connections are cut, the broker restarts, and names change hands.
  bool all_serial = false;  // No published object lets its calls overlap.
  bool deadlines = false;   // Some calls run into one, so the clock has to move.
  bool large = false;       // Some payloads fill a ring, or go in parts.
  // How likely each kind of action is. Many are left out, so that the others meet more often.
  std::vector<std::size_t> weights;
};

class Program {
 public:
  static constexpr std::size_t kActions = 15;

  static std::string NameOf(int node) { return "actor" + std::to_string(node); }
  static std::string TokenOf(int node) { return "node" + std::to_string(node); }

  // `options` are those of `node`, which is the one numbered `number`.
  Program(Stage& stage, const Plan& plan, Node& node, int number, NodeOptions options)
      : stage_(stage), plan_(plan), node_(node), number_(number), options_(std::move(options)) {}

  // Returns once each of its calls has ended.
  void Run();

 private:
  using Id = Ledger::Id;

  // Shared by all references that must lead to one object.
  struct Identity {
    std::optional<Id> object;
    bool may_change = false;  // It is a name's.
    bool may_fail = false;    // It is the result of a call that may fail.
  };
  struct Target {
    Ref ref;
    Id stream = 0;
    std::shared_ptr<Identity> identity;
    bool by_name = false;
  };
  // A call whose future has not been read.
  struct Pending {
    Id call = 0;
    Target promise;
    Future<Ref> future;
  };

  void LookUp();
  void MakeOwn();
  void Forget();
  void Call();
  void Burst();
  void AskForObject();
  void Collect();
  void PipelineAndCollect();
  void PassPromiseToOwner();
  void EchoPromise();
  void Reenter();
  void Cancel();
  void RunIntoDeadline();
  void SendAndLeave();
  void StreamThrough();

  Target AnyTarget();
  Id Begin(const Target& target, const char* selector, bool oneway = false, bool may_fail = false);
  template <class R>
  void End(Id call, const Result<R>& result);
  void Note(const Target& target, std::size_t padding, std::size_t result_bytes, std::size_t mode);
  std::size_t AnySize();
  Pending StartAsking();
  // Empty if the call has failed.
  std::optional<Target> Finish(Pending pending);
  void CheckIdentities();

  World& world() { return stage_.world; }
  Ledger& ledger() { return stage_.ledger; }

  Stage& stage_;
  const Plan& plan_;
  Node& node_;
  const int number_;
  const NodeOptions options_;
  std::vector<Target> targets_;
  std::map<int, Target> names_;
  std::vector<Pending> pending_;
  std::vector<std::pair<Id, std::shared_ptr<Identity>>> sent_;
  std::size_t completions_due_ = 0;
};

}  // namespace objwire::simulation
