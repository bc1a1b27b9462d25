#include "objwire/tests/simulation/simulation.h"

#include <sched.h>
#include <spdlog/sinks/null_sink.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <iostream>
#include <list>
#include <thread>

#include "objwire/broker/broker.h"
#include "objwire/tests/simulation/program.h"
#include "objwire/tests/simulation/world/memory_network.h"

namespace objwire::simulation {
namespace {

using namespace std::chrono_literals;

constexpr const char* kUnixAddress = "unix:///broker";
constexpr const char* kTcpAddress = "tcp://127.0.0.1:7400";
// Every timeout of the library's is set to this, so that none of them can end a wait unnoticed.
constexpr std::chrono::hours kNever{10};
// Reconnecting after a fault does take timers.
constexpr std::chrono::seconds kRecoveryTime{60};

Plan DrawPlan(World& world) {
  Plan plan{.nodes = 2 + static_cast<int>(world.Below(3)),
            .policy = world.OneIn(3),
            .faults = world.OneIn(2),
            .all_serial = world.OneIn(2),
            .deadlines = world.OneIn(4),
            .large = world.OneIn(10)};
  while (std::ranges::count(plan.weights, 0U) == std::ssize(plan.weights)) {
    plan.weights.clear();
    for (std::size_t action = 0; action < Program::kActions; ++action)
      plan.weights.push_back(world.OneIn(2) ? 0 : 1 + world.Below(4));
  }
  return plan;
}

NodeOptions Patient(NodeOptions options) {
  options.call_timeout = options.connect_timeout = options.silence_timeout = kNever;
  options.drain_timeout = kNever;
  return options;
}

class Run {
 public:
  explicit Run(std::uint64_t seed) : seed_(seed), world_(seed) {}

  Outcome Play() {
    Phase("starting", {[this] { Start(); }});
    std::vector<std::function<void()>> threads;
    for (Member& member : members_) {
      for (std::size_t left = 1 + world_.Below(2); left > 0; --left) {
        Program& program =
            programs_.emplace_back(stage_, plan_, member.node, member.number, member.options);
        threads.emplace_back([&program] { program.Run(); });
      }
      if (world_.OneIn(3)) threads.emplace_back([this, &member] { Watch(member); });
      if (world_.OneIn(2)) threads.emplace_back([this, &member] { Tick(member); });
    }
    if (plan_.faults) threads.emplace_back([this] { MakeTrouble(); });
    Phase("running", threads);
    // The updates of a burst gather for a moment.
    world_.Advance(plan_.faults ? Clock::duration(kRecoveryTime) : std::chrono::milliseconds(1));
    const bool in_memory = std::ranges::any_of(members_, [](const Member& member) {
      return member.node.Stats().shared_memory_connections != 0;
    });
    CheckWatches();
    Phase("letting go", {[this] { LetGo(); }});
    CheckNothingIsHeld();
    Phase("closing", {[this] { Close(); }});
    ledger_.Require(stage_.living_actors == 0, "an object outlived every node");
    ledger_.Require(world_.schedulers() == 0, "a node's memory outlived it");
    ledger_.Close();
    return {ledger_.violations(), ledger_.history(), world_.digest(),
            world_.steps(),       ledger_.calls(),   in_memory};
  }

 private:
  struct Member {
    int number;
    NodeOptions options;
    Node node;
    Ref actor{};
    Handle publication{};
    std::int64_t ticks = 0;
  };
  struct Watching {
    Ledger::Id id;
    const Member& source;
    std::int64_t ticks_at_start;
    Handle handle;
  };

  // Runs each function on a thread of its own, until all have returned.
  void Phase(const char* name, const std::vector<std::function<void()>>& threads) {
    std::size_t running = threads.size();
    for (const auto& thread : threads) {
      world_.StartThread([&] {
        if (const Result<void> result = Try(thread); !result.ok())
          ledger_.Require(false, name + (" threw: " + result.error().message()));
        --running;
      });
    }
    const bool needs_timers = plan_.faults || plan_.deadlines;
    if (world_.Await([&] { return running == 0; }, needs_timers ? kRecoveryTime : 0s)) return;
    std::cerr << ledger_.history() << "seed " << seed_
              << ": a wait that only a timer would end, while " << name
              << "; unfinished calls:" << ledger_.Unfinished() << '\n';
    for (const std::string& violation : ledger_.violations()) std::cerr << violation << '\n';
    std::abort();
  }

  void StartBroker() {
    broker::Settings settings{.listen = {kUnixAddress, kTcpAddress},
                              .node = Patient({}),
                              .io_threads = 1 + world_.Below(2)};
    settings.node.drain_timeout = 1s;  // It may be stopped while calls hang.
    for (int node = 0; node < plan_.nodes; ++node)
      settings.tokens[Program::TokenOf(node)] = Program::TokenOf(node);
    if (plan_.policy) {
      ledger_.Note("the broker has a policy");
      access::Rule rule{{"*"}};
      for (int action = 0; action < wire::Rights::Action_ARRAYSIZE; ++action) {
        wire::Rights::Grant& grant = rule.grants.emplace_back();
        grant.set_action(static_cast<access::Action>(action));
        grant.set_name("**");
        grant.set_selector("*");
      }
      settings.policy = {rule};
    }
    broker_.emplace(std::move(settings));
  }

  void Publish(Member& member) {
    const auto concurrency = plan_.all_serial ? Concurrency::kSerial : Concurrency(world_.Below(3));
    member.actor = Actor::Make(stage_, member.number, concurrency);
    member.publication = member.node.Publish(Program::NameOf(member.number), member.actor);
  }

  void Start() {
    StartBroker();
    // On one host, on several, or mixed. A reference that was granted for a direct connection
    // cannot be used through the broker, so a run with a policy is not mixed.
    const std::size_t layout = world_.Below(plan_.policy ? 2 : 3);
    for (int number = 0; number < plan_.nodes; ++number) {
      const bool local = layout == 2 ? world_.OneIn(2) : layout == 0;
      const NodeOptions options = Patient(
          {.broker = local ? kUnixAddress : kTcpAddress, .token = Program::TokenOf(number)});
      ledger_.Note("node " + std::to_string(number) + " connects to " + options.broker);
      Publish(members_.emplace_back(number, options, Node::Connect(options)));
    }
  }

  Member& AnyMember() {
    return *std::next(members_.begin(), static_cast<std::ptrdiff_t>(world_.Below(members_.size())));
  }

  void Pause(std::size_t steps) {
    while (!world_.OneIn(steps)) world_.Yield();
  }

  // Each node counts upwards, on its object's event and on a topic.
  void Tick(Member& member) {
    for (std::size_t left = world_.Below(12); left > 0; --left) {
      Pause(6);
      const std::int64_t tick = ++member.ticks;
      Emit(member.actor, "tick", tick);
      if (!plan_.faults) member.node.Emit(Program::NameOf(member.number), tick);
    }
  }

  void Watch(Member& member) {
    Pause(6);
    const Member& source = AnyMember();
    const std::string name = Program::NameOf(source.number);
    const Ledger::Id id = ledger_.NewStream();
    const auto callback = [this, id](const Update& update) {
      ledger_.Require(CallScope::Deadline() == CallScope::kNoDeadline,
                      "a watch's callback inherited a deadline");
      ledger_.Updated(id, update.value.transform(&Value::As<std::int64_t>), update.gap);
    };
    // kLatest has gaps even when nothing goes wrong.
    const auto delivery =
        static_cast<Delivery>(plan_.faults ? world_.Below(3) : 2 * world_.Below(2));
    Result<Handle> handle = Try([&] {
      return !plan_.faults && world_.OneIn(2)
                 ? member.node.WatchTopic(name, callback)
                 : member.node.Watch(member.node.Lookup(name), "tick", callback, delivery);
    });
    if (!handle.ok()) return ledger_.Require(plan_.faults, handle.error().message());
    watches_.emplace_back(id, source, source.ticks, std::move(handle).value());
  }

  void CheckWatches() {
    for (const Watching& watch : watches_) {
      if (plan_.faults || watch.source.ticks == watch.ticks_at_start) continue;
      ledger_.Require(ledger_.LastUpdate(watch.id) == watch.source.ticks,
                      "a watch missed its last updates");
    }
  }

  void MakeTrouble() {
    for (std::size_t left = 1 + world_.Below(4); left > 0; --left) {
      Pause(world_.OneIn(2) ? 10 : 60);
      const std::size_t kind = world_.Below(6);
      if (kind == 0) {
        ledger_.Note("the broker restarts");
        broker_.reset();
        Pause(10);
        StartBroker();
      } else if (kind <= 2) {
        Member& member = AnyMember();
        ledger_.Note("node " + std::to_string(member.number) + " replaces its published object");
        member.publication.Reset();
        Pause(5);
        // If the withdrawal was lost, the broker may still have the name.
        static_cast<void>(Try([&] { Publish(member); }));
      } else {
        ledger_.Note("a connection is cut");
        ledger_.Cut();
        world_.network().CutOne();
      }
    }
  }

  void LetGo() {
    watches_.clear();
    programs_.clear();
    std::exchange(stage_.kept, {});
  }

  void CheckNothingIsHeld() {
    ledger_.Require(stage_.living_actors == members_.size(),
                    "an object lives on, though nobody holds it");
    std::vector<NodeStats> all = {broker_->Stats()};
    for (const Member& member : members_) all.push_back(member.node.Stats());
    for (const NodeStats& stats : all) {
      ledger_.Require(stats.unanswered_sent + stats.unanswered_received + stats.queued_bytes == 0,
                      "a connection still has calls or bytes, though all have ended");
    }
    for (const Member& member : members_) {
      ledger_.Require(member.node.Stats().exports <= 1,
                      "a node has more exports than its published object");
    }
  }

  void Close() {
    members_.clear();
    broker_.reset();
  }

  const std::uint64_t seed_;
  World world_;
  const Plan plan_ = DrawPlan(world_);
  Ledger ledger_{plan_.faults};
  Stage stage_{world_, ledger_};
  std::optional<broker::Broker> broker_;
  std::list<Member> members_;
  std::list<Program> programs_;
  std::list<Watching> watches_;
};

}  // namespace

Outcome Simulate(std::uint64_t seed) {
  // Faults make nodes log warnings.
  if (spdlog::get("objwire") == nullptr) spdlog::null_logger_mt("objwire");
  Outcome outcome;
  // On a new thread, so that nothing is left from an earlier run. All its threads keep to one core,
  // where changing between them is quickest.
  std::thread([&] {
    cpu_set_t core{};
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    outcome = Run(seed).Play();
  }).join();
  return outcome;
}

}  // namespace objwire::simulation
