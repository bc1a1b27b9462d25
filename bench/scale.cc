#include "objwire/bench/scale.h"

#include <algorithm>
#include <csignal>
#include <iostream>
#include <numeric>
#include <thread>

#include "objwire/bench/meter.h"
#include "objwire/bench/pump.h"
#include "objwire/bench/workloads.h"

namespace objwire::bench {
namespace {

using std::int64_t;
using std::string;

constexpr int kNodesPerHelper = 1000;

double BrokerKib(const Trial& trial) {
  return static_cast<double>(StatusField(trial.stage.processes.front(), "VmRSS:"));
}

// Each node has its own connection, and has called once.
std::list<std::pair<Node, Ref>> ConnectMany(const NodeOptions& options, int count) {
  std::list<std::pair<Node, Ref>> clients;
  for (int n = 0; n < count; ++n) {
    auto& [node, service] = clients.emplace_back(Node::Connect(options), nullptr);
    AddOnce(service = node.Lookup("bench"), n);
  }
  return clients;
}

template <int kHelpers>
string Idle(const Trial& trial) {
  const double before = BrokerKib(trial);
  for (int n = 0; n < kHelpers; ++n) trial.stage.StartHelper("idlers");
  return Figures(
      {{"rss_kib_per_connection", (BrokerKib(trial) - before) / (kHelpers * kNodesPerHelper)}});
}

// Each client's calls a second, in rising order.
std::vector<double> Rates(const Trial& trial, int clients, int window) {
  const auto nodes = ConnectMany(trial.stage.options, clients);
  std::list<Pump> pumps;
  for (const auto& [node, service] : nodes) {
    pumps.emplace_back(
        window, [adder = service] { return adder.SendAsync<int64_t, "add:to:">(2, 3); }, 5);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  std::vector<double> rates;
  const Time start = Now();
  for (const Pump& pump : pumps) rates.push_back(static_cast<double>(pump.answers()));
  std::this_thread::sleep_for(std::chrono::duration<double>(trial.seconds));
  auto rate = rates.begin();
  for (const Pump& pump : pumps) {
    *rate = (static_cast<double>(pump.answers()) - *rate) / SecondsSince(start);
    ++rate;
  }
  for (Pump& pump : pumps) pump.Stop();
  std::ranges::sort(rates);
  return rates;
}

double Sum(const std::vector<double>& rates) { return std::reduce(rates.begin(), rates.end()); }

string Fair(const Trial& trial) {
  const std::vector<double> rates = Rates(trial, 1000, 1);
  const double mean = Sum(rates) / 1000;
  return Figures({{"calls_per_s", Sum(rates)},
                  {"least_share", rates.front() / mean},
                  {"greatest_share", rates.back() / mean}});
}

// The pace of eight ordinary clients, without and with a bad one on the same service.
template <bool kFrozen>
string BesideABadClient(const Trial& trial) {
  const double alone = Sum(Rates(trial, 8, 8));
  const testing::Process& bad = trial.stage.StartHelper(kFrozen ? "hoarder" : "flooder");
  if (kFrozen) bad.Suspend();
  const double beside = Sum(Rates(trial, 8, 8));
  return Figures({{"calls_per_s", beside}, {"pace_kept", beside / alone}});
}

// Eight processes, each with one call in flight.
string Crowd(const Trial& trial) {
  for (int i = 0; i < 8; ++i) trial.stage.StartHelper("caller");
  const auto total = [&] { return trial.service.Send<int64_t, "accumulate:">(0); };
  return Figures({{"calls_per_s", RateOf(total, trial.seconds)}});
}

string NameFor(int64_t n) { return "name." + std::to_string(n); }

void PublishUpTo(Node& owner, std::vector<Handle>& publications, std::size_t count) {
  while (publications.size() < count)
    publications.push_back(
        owner.Publish(NameFor(std::ssize(publications)), Class::Root().Send<Ref, "new">()));
}

string Names(const Trial& trial) {
  std::vector<Handle> publications;
  Node owner = Node::Connect(trial.stage.options);
  const auto lookups_a_second = [&](std::size_t count) {
    PublishUpTo(owner, publications, count);
    const Time start = Now();
    int64_t n = 0;
    for (; SecondsSince(start) < trial.seconds; ++n)
      trial.node.Lookup(NameFor(n * 7919 % std::ssize(publications)));
    return static_cast<double>(n) / SecondsSince(start);
  };
  const double few = lookups_a_second(100);
  const double many = lookups_a_second(100'000);
  return Figures({{"lookups_per_s_at_100", few}, {"lookups_per_s_at_100000", many}});
}

// Ten thousand names are published one after another, and then their broker is killed.
string Recover(const Trial& trial) {
  constexpr int kNames = 10'000;
  NodeOptions options = trial.stage.options;
  options.broker = trial.stage.far_broker + "," + options.broker;
  std::vector<Handle> publications;
  Node owner = Node::Connect(options);
  Time start = Now();
  PublishUpTo(owner, publications, kNames);
  const double publishing = SecondsSince(start);

  start = Now();
  kill(trial.stage.processes.at(1), SIGKILL);
  for (int n = 0; n < kNames; ++n) {
    while (!Try([&] { return trial.node.Lookup(NameFor(n)).RespondsTo("absent"); }).ok())
      Check(SecondsSince(start) < 300, "the names did not come back");
  }
  return Figures({{"publish_s", publishing}, {"recover_s", SecondsSince(start)}});
}

}  // namespace

void Help(const string& role, const NodeOptions& options) {
  const auto clients = ConnectMany(options, role == "idlers" ? kNodesPerHelper : 1);
  const Ref& service = clients.front().second;
  const Bytes large(64 << 10);
  for (int n = 0; role == "hoarder" && n < 256; ++n)
    static_cast<void>(service.SendAsync<Bytes, "echo:">(large));
  std::cout << "ready\n" << std::flush;
  while (role == "flooder") service.SendOneway<"add:to:">(2, 3);
  while (role == "caller") service.Send<int64_t, "accumulate:">(1);
  while (role == "hoarder") static_cast<void>(service.SendAsync<Bytes, "echo:">(large));
  WaitForTermination();
}

std::span<const Workload> ScaleWorkloads() {
  static const Workload kAll[] = {{"crowd8", Crowd},
                                  {"idle", Idle<1>},
                                  {"idle10k", Idle<10>, "relay"},
                                  {"fair1000", Fair, "relay"},
                                  {"frozen", BesideABadClient<true>, "relay"},
                                  {"flood", BesideABadClient<false>, "relay"},
                                  {"names100k", Names, "relay"},
                                  {"recover10k", Recover, "cluster"}};
  return kAll;
}

}  // namespace objwire::bench
