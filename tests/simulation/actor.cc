#include "objwire/tests/simulation/actor.h"

#include "objwire/client/io/thread.h"

namespace objwire::simulation {
namespace {

struct ConcurrentActor : Actor {
  using Actor::Actor;
};
struct YieldingActor : Actor {
  using Actor::Actor;
};

// Made by a method for its result. The library destroys it after the answer has left, so this gives
// the caller time to send its next call first.
struct SlowToDestroy {
  SlowToDestroy() = default;
  SlowToDestroy(SlowToDestroy&& other) noexcept : world(std::exchange(other.world, nullptr)) {}
  SlowToDestroy(const SlowToDestroy& /*other*/) {}
  SlowToDestroy& operator=(SlowToDestroy other) noexcept {
    std::swap(world, other.world);
    return *this;
  }
  ~SlowToDestroy() {
    while (world != nullptr && !world->OneIn(8)) world->Yield();
  }

  int unused = 0;
  World* world = nullptr;
};
OBJWIRE_STRUCT(SlowToDestroy, unused)

}  // namespace

Ref Actor::Make(Stage& stage, int node, Concurrency concurrency) {
  [[maybe_unused]] static const bool defined = [] {
    const auto with_self = []<class R, class... P>(R (Actor::*method)(Self, P...)) {
      return [method](Self self, Actor& actor, P... arguments) {
        return (actor.*method)(self, std::forward<P>(arguments)...);
      };
    };
    Define<Actor>("Actor")
        .Method("note:padding:result:", with_self(&Actor::Note))
        .Method("make:how:", with_self(&Actor::MakeChild))
        .Method("echo:object:", with_self(&Actor::Echo))
        .Method("swap:object:", with_self(&Actor::Swap))
        .Method("identify:own:", with_self(&Actor::Identify))
        .Method("call:back:", with_self(&Actor::CallBack))
        .Method("relay:chunks:", with_self(&Actor::Relay))
        .Method("hang:", with_self(&Actor::Hang))
        .Method("linger:",
                [](Self self, Actor& actor, Id call) {
                  actor.Begin(self, call);
                  SlowToDestroy result;
                  result.world = &actor.stage_.world;
                  return result;
                })
        .Event<std::int64_t>("tick")
        .AllowLossless();
    Define<ConcurrentActor, Actor>("ConcurrentActor").Calls(Concurrency::kConcurrent);
    Define<YieldingActor, Actor>("YieldingActor").Calls(Concurrency::kYielding);
    return true;
  }();
  if (concurrency == Concurrency::kConcurrent) return New<ConcurrentActor>(stage, node);
  if (concurrency == Concurrency::kYielding) return New<YieldingActor>(stage, node);
  return New<Actor>(stage, node);
}

Actor::Actor(Stage& stage, int node) : stage_(stage), node_(node), id_(++stage.last_actor) {
  ++stage_.living_actors;
}

Actor::~Actor() {
  --stage_.living_actors;
  stage_.ledger.Require(io::Thread::Current().doing_io_for == nullptr,
                        "an object was destroyed on the I/O thread");
}

void Actor::Begin(Self self, Id call) {
  stage_.ledger.Require(io::Thread::Current().doing_io_for == nullptr,
                        "a method ran on the I/O thread");
  stage_.ledger.Started(call, id_, self.cls().concurrency() != Concurrency::kConcurrent, Caller());
  while (stage_.world.OneIn(3)) stage_.world.Yield();
}

Bytes Actor::Note(Self self, Id call, const Bytes& padding, std::int64_t result_bytes) {
  Begin(self, call);
  const auto mark = static_cast<std::uint8_t>(call);
  stage_.ledger.Require(padding.empty() || (padding.front() == mark && padding.back() == mark),
                        "a call had another's arguments");
  return Bytes(result_bytes, mark);
}

void Actor::MakeChild(Self self, Id call, std::int64_t making, Reply<Ref> reply) {
  Begin(self, call);
  if (Making(making) == Making::kFails) return reply.Fail(Error::Raised("as asked"));
  if (Making(making) == Making::kAtOnce) return reply.Send(Make(stage_, node_));
  stage_.world.StartThread(
      [&stage = stage_, node = node_, later = std::make_shared<Reply<Ref>>(std::move(reply))] {
        while (!stage.world.OneIn(20)) stage.world.Yield();
        later->Send(Make(stage, node));
      });
}

Ref Actor::Echo(Self self, Id call, Ref object) {
  Begin(self, call);
  return object;
}

// Keeps `object`, and gives back one that this node was given earlier, from anywhere.
Ref Actor::Swap(Self self, Id call, Ref object) {
  Begin(self, call);
  std::map<Id, Ref>& kept = stage_.kept[node_];
  // Not from a later call. That could be the promise of a call which waits for this one's result.
  const auto choices =
      static_cast<std::size_t>(std::distance(kept.begin(), kept.lower_bound(call)));
  Ref earlier = choices == 0 ? self.ref()
                             : std::next(kept.begin(),
                                         static_cast<std::ptrdiff_t>(stage_.world.Below(choices)))
                                   ->second;
  if (object) kept.emplace(call, std::move(object));
  return earlier;
}

Actor::Id Actor::Identify(Self self, Id call, const std::shared_ptr<Actor>& own) {
  Begin(self, call);
  return own->id();
}

void Actor::CallBack(Self self, Id call, const std::function<void()>& callback) {
  Begin(self, call);
  callback();
}

Stream<Actor::Chunk> Actor::Relay(Self self, Id call, const Stream<Chunk>& chunks) {
  Begin(self, call);
  if (stage_.world.OneIn(3)) return chunks;
  return MakeStream<Chunk>([chunks](const StreamWriter<Chunk>& out) {
    const std::stop_callback cancel(out.stop_token(), [&chunks] { chunks.Cancel(); });
    for (const Chunk& chunk : chunks) out.Write(chunk);
  });
}

// It answers only once it is told to stop.
void Actor::Hang(Self self, Id call, Reply<void> reply, const std::stop_token& stop) {
  Begin(self, call);
  stage_.world.StartThread([stop, later = std::make_shared<Reply<void>>(std::move(reply))] {
    io::Thread& thread = io::Thread::Current();
    const std::stop_callback wake(stop, [&thread] { thread.Wake(); });
    while (!stop.stop_requested()) thread.Sleep({});
  });
}

}  // namespace objwire::simulation
