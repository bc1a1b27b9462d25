#include "objwire/bench/watches.h"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <semaphore>
#include <thread>

#include "objwire/bench/meter.h"

namespace objwire::bench {
namespace {

using std::int64_t;
using std::string;

constexpr int kMany = 10'000;

struct Gauge {
  int level = 1;
};

string GaugeName(int number) { return "gauge." + std::to_string(number); }

// Emits a second, to one subscriber.
double EmitRate(const Trial& trial) {
  constexpr int kBurst = 1000;
  std::binary_semaphore burst_seen(0);
  Node subscriber = Node::Connect(trial.stage.options);
  const Handle watch = subscriber.WatchTopic("lab.north.door", [&](const Update& update) {
    Check(!update.gap, "an event was lost");
    if (update.value == Value(kBurst)) burst_seen.release();
  });
  const Time start = Now();
  int64_t emits = 0;
  for (; SecondsSince(start) < trial.seconds; emits += kBurst) {
    for (int n = 1; n <= kBurst; ++n) trial.node.Emit("lab.north.door", n);
    burst_seen.acquire();
  }
  return static_cast<double>(emits) / SecondsSince(start);
}

string Wildcards(const Trial& trial) {
  Node other = Node::Connect(trial.stage.options);
  double slowest_lookup = 0;
  const auto rate_beside_lookups = [&] {
    slowest_lookup = 0;
    const std::jthread looker([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
        const Time began = Now();
        other.Lookup("bench");
        slowest_lookup = std::max(slowest_lookup, SecondsSince(began));
      }
    });
    return EmitRate(trial);
  };
  const double with_none = rate_beside_lookups();
  std::vector<Handle> watches;
  for (int n = 0; n < kMany; ++n) {
    const string part = "room" + std::to_string(n);
    const std::array patterns{"lab.*." + part, "*.north." + part, "lab." + part + ".**"};
    watches.push_back(
        other.WatchTopic(patterns.at(n % 3), [](const Update&) { Check(false, "a wrong match"); }));
  }
  const double with_many = rate_beside_lookups();
  return Figures({{"emits_per_s", with_many},
                  {"pace_kept", with_many / with_none},
                  {"slowest_lookup_ms", 1000 * slowest_lookup}});
}

// Each name has a proxy and a watch. Its owner is killed, and later starts again.
string OwnerAway(const Trial& trial) {
  const auto await = [](const std::atomic<int>& count, int wanted) {
    for (const Time start = Now(); count < wanted;
         std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      Check(SecondsSince(start) < 120, "the watches did not get their values");
  };
  const testing::Process& owner = trial.stage.StartHelper("owner");
  std::atomic<int> values = 0;
  std::vector<Ref> proxies;
  std::vector<Handle> watches;
  watches.reserve(kMany);
  for (int n = 0; n < kMany; ++n) {
    watches.push_back(
        trial.node.Watch(proxies.emplace_back(trial.node.Lookup(GaugeName(n))), "level",
                         [&values](const Update& update) { values += update.value ? 1 : 0; }));
  }
  await(values, kMany);
  const int64_t threads_before = StatusField(getpid(), "Threads:");

  owner.Signal(SIGKILL);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const std::vector<pid_t> waiting{getpid(), trial.stage.processes.front()};
  const double cores =
      RateOf([&waiting] { return CpuSeconds(waiting); }, std::max(trial.seconds, 3.0));
  const int64_t more_threads = StatusField(getpid(), "Threads:") - threads_before;

  const Time restarted = Now();
  trial.stage.StartHelper("owner");
  const double publishing = SecondsSince(restarted);
  await(values, 2 * kMany);
  std::vector<Future<int>> levels;
  levels.reserve(kMany);
  for (const Ref& proxy : proxies) levels.push_back(proxy.SendAsync<int, "level">());
  for (Future<int>& level : levels) Check(level.Get() == 1, "wrong level");
  return Figures({{"more_threads", static_cast<double>(more_threads)},
                  {"percent_of_a_core", 100 * cores},
                  {"published_s", publishing},
                  {"all_back_s", SecondsSince(restarted)}});
}

// All are of one event of one object.
string ManyWatches(const Trial& trial) {
  std::vector<Handle> watches;
  const auto microseconds_each = [&](std::size_t until) {
    const auto count = static_cast<double>(until - watches.size());
    const Time start = Now();
    while (watches.size() < until)
      watches.push_back(trial.node.Watch(trial.service, "tick", [](const Update&) {}));
    return 1e6 * SecondsSince(start) / count;
  };
  const double first = microseconds_each(kMany);
  microseconds_each(9 * kMany);
  const double last = microseconds_each(10 * kMany);
  const Time start = Now();
  watches.clear();
  trial.service.RespondsTo("tick");
  return Figures({{"first_10k_us_each", first},
                  {"last_10k_us_each", last},
                  {"ending_all_s", SecondsSince(start)}});
}

}  // namespace

void OwnManyNames(const NodeOptions& options) {
  Define<Gauge>("Gauge").Property("level", &Gauge::level);
  Node node = Node::Connect(options);
  std::vector<Handle> publications;
  publications.reserve(kMany);
  for (int n = 0; n < kMany; ++n) publications.push_back(node.Publish(GaugeName(n), New<Gauge>()));
  std::cout << "ready\n" << std::flush;
  WaitForTermination();
}

std::span<const Workload> WatchWorkloads() {
  static const Workload kAll[] = {{"wildcards10k", Wildcards, "local,relay"},
                                  {"away10k", OwnerAway, "local,relay"},
                                  {"watches100k", ManyWatches}};
  return kAll;
}

}  // namespace objwire::bench
