#include "objwire/bench/workloads.h"

#include <malloc.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <latch>
#include <list>
#include <semaphore>
#include <thread>

#include "objwire/bench/meter.h"

namespace objwire::bench {
namespace {

using std::int64_t;

constexpr int kWindow = 128;
constexpr int kRingSize = 16;

struct Record {
  int64_t id = 0;
  std::string name;
  double score = 0;
  bool operator==(const Record&) const = default;
};
OBJWIRE_STRUCT(Record, id, name, score)

int64_t HeapBytes() {
  const auto heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

struct Item {
  int64_t Add(int64_t a, int64_t b) const { return a + b + index; }
  int64_t index = 0;
};

struct Service {
  int64_t total = 0;
  std::vector<std::shared_ptr<Item>> stock;
};

void Check(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "objwire-bench: %s\n", what);
  std::_Exit(1);
}

int64_t Addend(int64_t n) { return 3 * n + 1'000'000'007; }
void CheckSum(int64_t n, int64_t sum) { Check(sum == n + Addend(n), "wrong sum"); }
void AddOnce(const Ref& adder, int64_t n) {
  CheckSum(n, adder.Send<int64_t, "add:to:">(n, Addend(n)));
}

template <class Call>
std::string OneInFlight(const Trial& trial, Call call) {
  Meter meter(trial.seconds, trial.processes);
  meter.Loop(call);
  return meter.report();
}

std::string Sync(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t n) { AddOnce(trial.service, n); });
}

// Each completion starts the next call. Completions may overlap, so the meter has a lock.
std::string Window(const Trial& trial) {
  struct Loop {
    void Issue(int64_t n, Time began) {
      service.SendAsync<int64_t, "add:to:">(n, Addend(n))
          .Then([this, n, began](const Result<int64_t>& sum) {
            CheckSum(n, sum.value());
            const Time ended = Now();
            while (busy.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
            const bool more = meter.Done(began, ended);
            busy.clear(std::memory_order_release);
            more ? Issue(n + kWindow, ended) : finished.count_down();
          });
    }
    const Ref& service;
    Meter meter;
    std::atomic_flag busy;
    std::latch finished{kWindow};
  } loop{trial.service, {trial.seconds, trial.processes}};
  for (int n = 0; n < kWindow; ++n) loop.Issue(n, Now());
  loop.finished.wait();
  return loop.meter.report();
}

// The same window, kept by one thread that waits for the oldest future.
std::string Futures(const Trial& trial) {
  Meter meter(trial.seconds, trial.processes);
  std::array<std::pair<Future<int64_t>, Time>, kWindow> calls;
  for (int64_t n = 0;; ++n) {
    auto& [sum, began] = calls[n % kWindow];
    if (n >= kWindow) CheckSum(n - kWindow, sum.Get());
    const Time now = Now();
    if (n >= kWindow && !meter.Done(began, now)) return meter.report();
    began = now;
    sum = trial.service.SendAsync<int64_t, "add:to:">(n, Addend(n));
  }
}

template <std::size_t kBytes>
std::string Echo(const Trial& trial) {
  Bytes blob(kBytes);
  for (std::size_t i = 0; i < kBytes; ++i) blob[i] = static_cast<std::uint8_t>(i * 131 + i / 251);
  return OneInFlight(trial, [&](int64_t n) {
    std::memcpy(blob.data(), &n, sizeof n);
    Check(trial.service.Send<Bytes, "echo:">(blob) == blob, "wrong bytes");
  });
}

std::string Records(const Trial& trial) {
  constexpr int kCount = 100;
  std::vector<Record> records;
  records.reserve(kCount);
  for (int i = 0; i < kCount; ++i)
    records.push_back(
        {0, "record-" + std::to_string(1'000'000'000 + i).substr(1), i * 0.25 + 0.125});
  return OneInFlight(trial, [&](int64_t n) {
    for (int i = 0; i < kCount; ++i) records[i].id = n * kCount + i;
    Check(trial.service.Send<std::vector<Record>, "echoRecords:">(records) == records,
          "wrong records");
  });
}

std::string Chain(const Trial& trial) {
  const Ref first = trial.service.Send<Ref, "ring">();
  return OneInFlight(trial, [&](int64_t n) {
    const int64_t step = n % kRingSize;
    Ref item = first;
    for (int hop = 0; hop < 3; ++hop) item = item.SendAsync<Ref, "next:">(step).Pipeline();
    Check(item.Send<int64_t, "index">() == 3 * step % kRingSize, "wrong end of chain");
  });
}

std::string Callback(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t n) {
    CheckSum(n, trial.service.Send<int64_t, "apply:to:">([n](int64_t other) { return n + other; },
                                                         Addend(n)));
  });
}

// A fresh object goes out and comes home.
std::string Reference(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t /*n*/) {
    const Ref token = Class::Root().Send<Ref, "new">();
    Check(trial.service.Send<Ref, "echoObject:">(token) == token, "wrong object");
  });
}

// `batch(count)` sends that many, and waits until they have all had their effect.
template <class Batch>
std::string InBatches(const Trial& trial, int64_t count, int64_t effects_each, Batch batch) {
  Meter meter(trial.seconds, trial.processes);
  for (bool more = true; more;) {
    const Time began = Now();
    batch(count);
    more = meter.Done(began, Now(), count * effects_each);
  }
  return meter.report();
}

std::string Oneway(const Trial& trial) {
  int64_t total = 0;
  return InBatches(trial, 1000, 1, [&](int64_t count) {
    for (int64_t i = 0; i < count; ++i) trial.service.SendOneway<"accumulate:">(i);
    total += count * (count - 1) / 2;
    Check(trial.service.Send<int64_t, "accumulate:">(0) == total, "a one-way call was lost");
  });
}

// Each subscriber is a node with its own connection. A delivery counts as a call.
template <int kSubscribers>
std::string Events(const Trial& trial) {
  constexpr int64_t kBurst = 1000;
  std::counting_semaphore<> bursts_seen(0);
  std::list<Node> nodes;
  std::vector<Handle> watches;
  for (int i = 0; i < kSubscribers; ++i) {
    Node& node = nodes.emplace_back(Node::Connect(trial.options));
    watches.push_back(node.Watch(node.Lookup("bench"), "tick",
                                 [&bursts_seen, next = int64_t{0}](const Update& update) mutable {
                                   Check(!update.gap && update.value == Value(next),
                                         "an event was lost");
                                   next = (next + 1) % kBurst;
                                   if (next == 0) bursts_seen.release();
                                 }));
  }
  return InBatches(trial, kBurst, kSubscribers, [&](int64_t count) {
    trial.service.Send<void, "emitTicks:">(count);
    for (int i = 0; i < kSubscribers; ++i) bursts_seen.acquire();
  });
}

std::string Threads(const Trial& trial) {
  constexpr int kThreads = 16;
  Meter meter(trial.seconds, trial.processes);
  std::mutex mutex;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads.emplace_back([&, first] {
      for (int64_t n = first;; n += kThreads) {
        const Time began = Now();
        AddOnce(trial.service, n);
        const Time ended = Now();
        const std::lock_guard lock(mutex);
        if (!meter.Done(began, ended)) return;
      }
    });
  }
  threads.clear();
  return meter.report();
}

// Holds a million objects, calls each once, and then times calls to them in a scattered order.
std::string Million(const Trial& trial) {
  constexpr int64_t kObjects = 1'000'000;
  constexpr int64_t kAtOnce = 1000;
  std::vector<Ref> items;
  items.reserve(kObjects);
  trial.service.Send<void, "stock:">(kObjects);  // The program's own memory is not counted.
  const int64_t own_before = HeapBytes();
  const auto server_before = trial.service.Send<int64_t, "heapBytes">();
  while (items.size() < kObjects) {
    for (Ref& item : trial.service.Send<std::vector<Ref>, "take:">(kAtOnce)) {
      item.SendOneway<"index">();
      items.push_back(std::move(item));
    }
  }
  const int64_t server_each =
      (trial.service.Send<int64_t, "heapBytes">() - server_before) / kObjects;
  const int64_t own_each = (HeapBytes() - own_before) / kObjects;
  return OneInFlight(trial, [&](int64_t n) { AddOnce(items[n * 7919 % kObjects], n); }) +
         R"(,"owner_bytes_per_object":)" + std::to_string(server_each) +
         R"(,"holder_bytes_per_object":)" + std::to_string(own_each);
}

// Not timed. Each connection is a node with two threads, so there are fewer than the peers use.
std::string Idle(const Trial& trial) {
  constexpr int kConnections = 200;
  std::list<Node> nodes;
  std::vector<Ref> services;
  const int64_t before = StatusField(trial.processes.front(), "VmRSS:");
  for (int n = 0; n < kConnections; ++n) {
    services.push_back(nodes.emplace_back(Node::Connect(trial.options)).Lookup("bench"));
    AddOnce(services.back(), n);
  }
  const auto grown = static_cast<double>(StatusField(trial.processes.front(), "VmRSS:") - before);
  return R"("rss_kib_per_connection":)" + std::to_string(grown / kConnections);
}

}  // namespace

Ref NewService() {
  static auto& ring = *new std::vector<Ref>;
  Define<Item>("Item")
      .Method("add:to:", &Item::Add)
      .Method("index", [](const Item& item) { return item.index; })
      .Method("next:",
              [](const Item& item, int64_t step) { return ring[(item.index + step) % kRingSize]; });
  for (int64_t index = 0; index < kRingSize; ++index) ring.push_back(New<Item>(Item{index}));
  Define<Service>("Service")
      .Method("add:to:", [](int64_t a, int64_t b) { return a + b; })
      .Method("echo:", [](Bytes bytes) { return bytes; })
      .Method("echoRecords:", [](std::vector<Record> records) { return records; })
      .Method("echoObject:", [](Ref object) { return object; })
      .Method("ring", [] { return ring[0]; })
      .Method("apply:to:", [](const std::function<int64_t(int64_t)>& function,
                              int64_t n) { return function(n); })
      .Method("accumulate:", [](Service& service, int64_t n) { return service.total += n; })
      .Method("emitTicks:",
              [](Self self, int64_t count) {
                for (int64_t n = 0; n < count; ++n) Emit(self, "tick", n);
              })
      .Method("stock:",
              [](Service& service, std::size_t count) {
                while (service.stock.size() < count)
                  service.stock.push_back(std::make_shared<Item>());
              })
      .Method("take:",
              [](Service& service, int64_t count) {
                std::vector<std::shared_ptr<Item>> items(service.stock.end() - count,
                                                         service.stock.end());
                service.stock.resize(service.stock.size() - count);
                return items;
              })
      .Method("heapBytes", &HeapBytes)
      .Event<int64_t>("tick");
  return New<Service>();
}

std::span<const Workload> Workloads() {
  static constexpr Workload kAll[] = {{"sync", Sync},
                                      {"window", Window},
                                      {"futures", Futures},
                                      {"echo64k", Echo<64 << 10>},
                                      {"echo4m", Echo<4 << 20>},
                                      {"record", Records},
                                      {"chain", Chain},
                                      {"callback", Callback},
                                      {"reference", Reference},
                                      {"oneway", Oneway},
                                      {"events1", Events<1>},
                                      {"events100", Events<100>},
                                      {"threads16", Threads},
                                      {"million", Million},
                                      {"idle", Idle}};
  return kAll;
}

}  // namespace objwire::bench
