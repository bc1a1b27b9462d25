#include "objwire/bench/workloads.h"

#include <malloc.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <latch>
#include <list>
#include <map>
#include <mutex>
#include <semaphore>
#include <thread>

#include "objwire/bench/bulk.h"
#include "objwire/bench/meter.h"
#include "objwire/bench/real_work.h"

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

// The same in a later build, with its fields in another order and one renamed.
struct MovedRecord {
  double score = 0;
  std::string label;
  int64_t id = 0;
  bool operator==(const MovedRecord&) const = default;
};
OBJWIRE_STRUCT(MovedRecord, score, OBJWIRE_ALIAS(label, "name"), id)

struct Tree {
  Record record;
  std::vector<Tree> children;
  bool operator==(const Tree&) const = default;
};
OBJWIRE_STRUCT(Tree, record, children)

using Table = std::map<std::string, int64_t>;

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

int64_t Addend(int64_t n) { return 3 * n + 1'000'000'007; }
void CheckSum(int64_t n, int64_t sum) { Check(sum == n + Addend(n), "wrong sum"); }
template <class Call>
std::string OneInFlight(const Trial& trial, Call call) {
  Meter meter(trial.seconds, trial.stage.processes);
  meter.Loop(call);
  return meter.report();
}

std::string Sync(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t n) { AddOnce(trial.service, n); });
}

// The window, kept by one thread that waits for the oldest future.
std::string Futures(const Trial& trial) {
  Meter meter(trial.seconds, trial.stage.processes);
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

template <int kCount, class Record = Record>
std::string Records(const Trial& trial) {
  std::vector<Record> records(kCount);
  for (int i = 0; i < kCount; ++i) {
    [[maybe_unused]] auto& [first, name, last] = records[i];
    name = "record-" + std::to_string(1'000'000'000 + i).substr(1);
    records[i].score = i * 0.25 + 0.125;
  }
  return OneInFlight(trial, [&](int64_t n) {
    for (int i = 0; i < kCount; ++i) records[i].id = n * kCount + i;
    Check(trial.service.Send<std::vector<Record>, "echoRecords:">(records) == records,
          "wrong records");
  });
}

template <SelectorLiteral Name, class T>
std::string EchoOf(const Trial& trial, const T& value) {
  return OneInFlight(trial, [&](int64_t /*n*/) {
    Check(trial.service.Send<T, Name>(value) == value, "wrong echo");
  });
}

std::string Numbers(const Trial& trial) {
  std::vector<int64_t> numbers(1'000'000);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<int64_t>(i * i % 1'000'003);
  return EchoOf<"echoNumbers:">(trial, numbers);
}

// 1,365 structs, six deep.
std::string Nested(const Trial& trial) {
  Tree tree{{1, "leaf", 0.5}, {}};
  for (int depth = 1; depth < 6; ++depth) tree = {{depth, "branch", 1.5}, std::vector(4, tree)};
  return EchoOf<"echoTree:">(trial, tree);
}

std::string Map(const Trial& trial) {
  Table table;
  for (int i = 0; i < 10'000; ++i) table["key-" + std::to_string(i)] = i;
  return EchoOf<"echoTable:">(trial, table);
}

std::string Dynamic(const Trial& trial) {
  Value::List list;
  for (int i = 0; i < 10'000; ++i) list.emplace_back(Value::Map{{"id", i}, {"score", i * 0.25}});
  return EchoOf<"echoValue:">(trial, Value(std::move(list)));
}

std::string Text(const Trial& trial) {
  std::string text;
  while (text.size() < (1 << 20)) text += "Grüße, мир, 世界 🌍 ";
  return EchoOf<"echoText:">(trial, text);
}

std::string Lookup(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t /*n*/) {
    Check(trial.node.Lookup("bench") == trial.service, "wrong object");
  });
}

// A new node connects, looks up, calls and closes.
std::string Connect(const Trial& trial) {
  return OneInFlight(trial, [&](int64_t n) {
    Node node = Node::Connect(trial.stage.options);
    AddOnce(node.Lookup("bench"), n);
  });
}

std::string Paced(const Trial& trial) {
  Meter meter(trial.seconds, trial.stage.processes);
  for (auto [n, due] = std::pair(0, Now());; ++n) {
    std::this_thread::sleep_until(due += std::chrono::milliseconds(1));
    const Time began = Now();
    AddOnce(trial.service, n);
    if (!meter.Done(began)) return meter.report();
  }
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
  Meter meter(trial.seconds, trial.stage.processes);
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
    Node& node = nodes.emplace_back(Node::Connect(trial.stage.options));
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
  Meter meter(trial.seconds, trial.stage.processes);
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

}  // namespace

void AddOnce(const Ref& adder, int64_t n) {
  CheckSum(n, adder.Send<int64_t, "add:to:">(n, Addend(n)));
}

// Each completion starts the next call. Completions may overlap, so the meter has a lock.
std::string Window(const Trial& trial) {
  struct Loop {
    void Issue(int64_t n, Time began) {
      service.SendAsync<int64_t, "add:to:">(n, Addend(n))
          .Then([this, n, began](const Result<int64_t>& sum) {
            if (!sum.ok()) Check(false, sum.error().what());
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
  } loop{trial.service, {trial.seconds, trial.stage.processes}};
  for (int n = 0; n < kWindow; ++n) loop.Issue(n, Now());
  loop.finished.wait();
  return loop.meter.report();
}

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
      .Method("bulk", [bulk = NewBulkService()] { return bulk; })
      .Method("echo:", [](Bytes bytes) { return bytes; })
      .Method("echoRecords:", [](std::vector<Record> records) { return records; })
      .Method("echoNumbers:", [](std::vector<int64_t> numbers) { return numbers; })
      .Method("echoTree:", [](Tree tree) { return tree; })
      .Method("echoTable:", [](Table table) { return table; })
      .Method("echoValue:", [](Value value) { return value; })
      .Method("echoText:", [](std::string text) { return text; })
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
      .Method("worker:", &NewWorker)
      .Method("heapBytes", &HeapBytes)
      .Event<int64_t>("tick");
  return New<Service>();
}

std::span<const Workload> CallWorkloads() {
  static const Workload kAll[] = {{"sync", Sync},
                                  {"window", Window},
                                  {"futures", Futures},
                                  {"record", Records<100>},
                                  {"chain", Chain},
                                  {"callback", Callback},
                                  {"reference", Reference},
                                  {"oneway", Oneway},
                                  {"events1", Events<1>},
                                  {"events100", Events<100>},
                                  {"threads16", Threads},
                                  {"million", Million},
                                  {"numbers1m", Numbers},
                                  {"records10k", Records<10'000>},
                                  {"movedrecord", Records<100, MovedRecord>},
                                  {"movedrecords10k", Records<10'000, MovedRecord>},
                                  {"nested", Nested},
                                  {"map10k", Map},
                                  {"value10k", Dynamic},
                                  {"text1m", Text},
                                  {"lookup", Lookup},
                                  {"connect", Connect},
                                  {"paced", Paced}};
  return kAll;
}

}  // namespace objwire::bench
