// The object that simulated programs call. Each method takes the number of its call first, and
// reports its start to the ledger.
#pragma once

#include <objwire/objwire.h>

#include "objwire/tests/simulation/ledger.h"
#include "objwire/tests/simulation/world/world.h"

namespace objwire::simulation {

// What all the actors of one run share.
struct Stage {
  World& world;
  Ledger& ledger;
  Ledger::Id last_actor = 0;
  std::size_t living_actors = 0;
  // References that actors have been given to keep, by the node that holds them.
  std::map<int, std::map<Ledger::Id, Ref>> kept;
};

class Actor {
 public:
  using Id = Ledger::Id;
  using Chunk = Array<std::uint8_t>;
  enum class Making : std::uint8_t { kAtOnce, kLater, kFails };

  // `node` is the number of the node that it lives in.
  static Ref Make(Stage& stage, int node, Concurrency concurrency = Concurrency::kSerial);
  Actor(Stage& stage, int node);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  ~Actor();

  Id id() const { return id_; }

 private:
  void Begin(Self self, Id call);

  Bytes Note(Self self, Id call, const Bytes& padding, std::int64_t result_bytes);
  void MakeChild(Self self, Id call, std::int64_t making, Reply<Ref> reply);
  Ref Echo(Self self, Id call, Ref object);
  Ref Swap(Self self, Id call, Ref object);
  Id Identify(Self self, Id call, const std::shared_ptr<Actor>& own);
  void CallBack(Self self, Id call, const std::function<void()>& callback);
  Stream<Chunk> Relay(Self self, Id call, const Stream<Chunk>& chunks);
  void Hang(Self self, Id call, Reply<void> reply, const std::stop_token& stop);

  Stage& stage_;
  const int node_;
  const Id id_;
};

}  // namespace objwire::simulation
