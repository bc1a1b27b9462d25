#include "objwire/bench/real_work.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <thread>

#include "objwire/bench/meter.h"
#include "objwire/bench/pump.h"

namespace objwire::bench {
namespace {

using std::int64_t;
using std::string;
using std::chrono::microseconds;
using std::chrono::milliseconds;

using SmallMaps = std::vector<std::map<string, int64_t>>;

struct Worker {
  std::array<std::vector<double>, 3> delays_us;
};
struct ConcurrentWorker : Worker {};

Ref WorkerAt(const Ref& service, bool concurrent) {
  return service.Send<Ref, "worker:">(concurrent);
}

// Each client is a node with a thread that makes one call after another.
double SleepersRate(const Trial& trial, int clients) {
  std::atomic<int64_t> answers = 0;
  std::list<Node> nodes;
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (int i = 0; i < clients; ++i) {
    const Ref service = nodes.emplace_back(Node::Connect(trial.stage.options)).Lookup("bench");
    threads.emplace_back([&answers, worker = WorkerAt(service, true)](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++answers) worker.Send<void, "sleep:">(microseconds(200));
    });
  }
  const double rate = RateOf([&answers] { return answers.load(); }, trial.seconds);
  for (std::jthread& thread : threads) thread.request_stop();
  return rate;
}

string Sleepers(const Trial& trial) {
  const double one = SleepersRate(trial, 1);
  const double four = SleepersRate(trial, 4);
  const double many = SleepersRate(trial, 64);
  return Figures(
      {{"calls_per_s", one}, {"times_with_4", four / one}, {"times_with_64", many / one}});
}

// Each object has 16 calls in flight.
double BurnersRate(const Trial& trial, int objects) {
  std::list<Pump> pumps;
  for (int i = 0; i < objects; ++i) {
    pumps.emplace_back(16, [worker = WorkerAt(trial.service, false)] {
      return worker.SendAsync<int64_t, "burn:">(microseconds(50));
    });
  }
  const auto answers = [&pumps] {
    return std::ranges::fold_left(
        pumps, int64_t{0}, [](int64_t sum, const Pump& pump) { return sum + pump.answers(); });
  };
  return RateOf(answers, trial.seconds);
}

string Burners(const Trial& trial) {
  const double one = BurnersRate(trial, 1);
  return Figures({{"calls_per_s", one}, {"times_with_2", BurnersRate(trial, 2) / one}});
}

// The server has never run the blocking method, and has no threads for it.
string BehindBlocked(const Trial& trial) {
  Node other = Node::Connect(trial.stage.options);
  const Ref bystander = WorkerAt(other.Lookup("bench"), true);
  bystander.Send<void, "nothing">();
  const Ref worker = WorkerAt(trial.service, true);
  constexpr milliseconds kSleep{300};
  std::vector<Future<void>> blocked(200);
  const Time start = Now();
  for (Future<void>& call : blocked) call = worker.SendAsync<void, "sleep:">(microseconds(kSleep));
  worker.RespondsTo("nothing");  // So they have all arrived.
  bystander.Send<void, "nothing">();
  const double empty_call = SecondsSince(start);
  for (Future<void>& call : blocked) call.Get();
  return Figures({{"empty_call_ms", 1000 * empty_call},
                  {"all_started_ms", 1000 * SecondsSince(start) - kSleep.count()}});
}

// A small call every millisecond, while another thread of the node fetches large results.
template <class Large, SelectorLiteral kFetch>
string BesideLarge(const Trial& trial) {
  const Ref small = WorkerAt(trial.service, false);
  const Ref large = WorkerAt(trial.service, false);
  large.Send<Large, kFetch>();
  std::atomic<int64_t> fetched = 0;
  const std::jthread fetcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++fetched)
      Check(!large.Send<Large, kFetch>().empty(), "empty result");
  });
  Meter meter(std::max(trial.seconds, 2.0), trial.stage.processes);
  for (bool more = true; more;) {
    std::this_thread::sleep_for(milliseconds(1));
    const Time began = Now();
    small.Send<void, "nothing">();
    more = meter.Done(began);
  }
  return meter.report() + "," + Figures({{"large_results", static_cast<double>(fetched)}});
}

// Each tick reads once, and then writes three set-points.
string ControlLoop(const Trial& trial) {
  const Ref worker = WorkerAt(trial.service, false);
  Time due = Now();
  for (int tick = 0; tick < 1000 * trial.seconds; ++tick) {
    std::this_thread::sleep_until(due += milliseconds(1));
    worker.Send<void, "nothing">();
    for (int axis = 0; axis < 3; ++axis)
      worker.SendOneway<"setPoint:sent:">(axis, Now().time_since_epoch());
  }
  const auto medians = worker.Send<std::vector<double>, "medianDelays">();
  return Figures(
      {{"first_p50_us", medians[0]}, {"second_p50_us", medians[1]}, {"third_p50_us", medians[2]}});
}

string Paced20k(const Trial& trial) {
  const Ref worker = WorkerAt(trial.service, false);
  prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may last 50 µs longer than it should.
  Meter meter(trial.seconds, trial.stage.processes);
  for (Time due = Now();;) {
    std::this_thread::sleep_until(due += microseconds(50));
    const Time began = Now();
    worker.Send<void, "nothing">();
    if (!meter.Done(began)) break;
  }
  prctl(PR_SET_TIMERSLACK, 0);
  return meter.report();
}

void DefineWorkers() {
  Define<Worker>("Worker")
      .Method("nothing", [] {})
      .Method("sleep:", [](microseconds time) { std::this_thread::sleep_for(time); })
      .Method("burn:",
              [](microseconds time) {
                // By this thread's own clock, which stands still while it has no core.
                const auto used = [] {
                  timespec now{};
                  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
                  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
                };
                int64_t rounds = 0;
                for (const auto until = used() + time; used() < until;) ++rounds;
                return rounds;
              })
      .Method("image", [] { return Bytes(std::size_t{60} << 20, 1); })
      .Method("smallMaps", [] { return SmallMaps(1'000'000, {{"id", 7}}); })
      .Method("setPoint:sent:",
              [](Worker& worker, std::size_t axis, std::chrono::nanoseconds sent) {
                const std::chrono::duration<double, std::micro> delay =
                    Now().time_since_epoch() - sent;
                worker.delays_us.at(axis).push_back(delay.count());
              })
      .Method("medianDelays", [](Worker& worker) {
        std::vector<double> medians;
        for (std::vector<double>& delays : worker.delays_us) {
          std::ranges::sort(delays);
          medians.push_back(delays.at(delays.size() / 2));
        }
        return medians;
      });
  Define<ConcurrentWorker, Worker>("ConcurrentWorker").Calls(Concurrency::kConcurrent);
}

}  // namespace

Ref NewWorker(bool concurrent) {
  [[maybe_unused]] static const bool defined = (DefineWorkers(), true);
  static const Ref& shared = *new Ref(New<ConcurrentWorker>());
  return concurrent ? shared : Ref(New<Worker>());
}

std::span<const Workload> RealWorkloads() {
  static const Workload kAll[] = {{"sleep200us", Sleepers},
                                  {"burn50us", Burners},
                                  {"behind200", BehindBlocked},
                                  {"beside60m", BesideLarge<Bytes, "image">},
                                  {"besidemaps", BesideLarge<SmallMaps, "smallMaps">},
                                  {"loop1khz", ControlLoop},
                                  {"paced20k", Paced20k}};
  return kAll;
}

}  // namespace objwire::bench
