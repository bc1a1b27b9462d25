// Order, re-entry, blocking methods and back-pressure.
#include <csignal>
#include <deque>
#include <future>
#include <thread>

#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

ON_EVERY_ROUTE(Threads);

// These must outlast a silence_timeout, so they take one route of each kind.
using Heartbeats = Network;
INSTANTIATE_TEST_SUITE_P(On, Heartbeats, ::testing::Values(Route::kSharedMemory, Route::kRelayed),
                         ::testing::PrintToStringParamName());

TEST_P(Threads, MixedCallsFromOneSenderRunInOrder) {
  int next = 0;
  const Pair pair =
      Serve(FreshClass().Method("step:", [&next](int n) { return n == next ? ++next : -1; }));
  for (int n = 0; n < 30'000; ++n) {
    if (n % 1000 == 999) {
      ASSERT_EQ((pair.proxy.Send<int, "step:">(n)), n + 1);
    } else if (n % 3 == 0) {
      static_cast<void>(pair.proxy.SendAsync<int, "step:">(n));
    } else {
      pair.proxy.SendOneway<"step:">(n);
    }
  }
}

TEST_P(Threads, ManyThreadsShareOneProxyWithLargeCalls) {
  int calls = 0;  // Not atomic, as the object is serial.
  const Pair pair = Serve(FreshClass()
                              .Method("echo:", [&calls](Bytes bytes) { return ++calls, bytes; })
                              .Method("calls", [&calls] { return calls; }));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 0; i < 25; ++i) {
        const Bytes bytes(i % 5 == 0 ? 700'000 : i, thread * 25 + i);
        ASSERT_TRUE((pair.proxy.Send<Bytes, "echo:">(bytes) == bytes));
      }
    });
  }
  threads.clear();
  EXPECT_EQ((pair.proxy.Send<int, "calls">()), 200);
}

TEST_P(Threads, CycleCompletesWithOneWorkerEachAndEndlessRecursionIsStopped) {
  NodeOptions one_worker = Options();
  one_worker.max_threads = 1;
  std::array<Node, 3> nodes{Node::Connect(one_worker), Node::Connect(one_worker),
                            Node::Connect(one_worker)};
  std::vector<Handle> publications;
  const Class cls = FreshClass().Property<Ref>("next").Method("pass:", [](Self self, int hops) {
    return hops == 0 ? 0 : 1 + self.Get<Ref>("next").Send<int, "pass:">(hops - 1);
  });
  std::vector<Ref> objects;
  publications.reserve(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i)
    publications.push_back(
        nodes[i].Publish("ring" + std::to_string(i), objects.emplace_back(Instance(cls))));
  for (std::size_t i = 0; i < nodes.size(); ++i)
    objects[i].Set("next", nodes[i].Lookup("ring" + std::to_string((i + 1) % nodes.size())));
  Node client = Join();
  EXPECT_EQ((client.Lookup("ring0").Send<int, "pass:">(10)), 10);
  EXPECT_ERROR(kTooDeep, "endless recursion", client.Lookup("ring0").Send<int, "pass:">(-1));
}

TEST_P(Threads, WaitingMethodRunsItsOwnChainOnItsThreadAndNothingElse) {
  Latch waiting;
  Latch unrelated_queued;
  std::vector<std::string> log;
  std::thread::id outer_thread;
  const Pair pair =
      Serve(FreshClass()
                .Method("outer:",
                        [&](const std::function<void()>& callback) {
                          outer_thread = std::this_thread::get_id();
                          callback();
                          log.emplace_back("outer");
                        })
                .Method("note:", [&](const std::string& text) {
                  log.push_back(
                      text + (std::this_thread::get_id() == outer_thread ? " here" : " elsewhere"));
                }));
  const std::jthread other([&] {
    waiting.Wait();
    pair.proxy.SendOneway<"note:">("unrelated");
    if (pair.proxy.RespondsTo("note:")) unrelated_queued.Open();
  });
  pair.proxy.Send<void, "outer:">([&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    waiting.Open();
    unrelated_queued.Wait();
    pair.proxy.Send<void, "note:">("re-entered");
  });
  pair.proxy.Send<void, "note:">("last");
  const Handle queue = JoinQueue(pair.object);
  EXPECT_THAT(log,
              ElementsAre("re-entered here", "outer", HasSubstr("unrelated"), HasSubstr("last")));
}

TEST_P(Threads, IdleClientStillServesCallbacks) {
  std::promise<std::function<int(int)>> kept;
  const Pair pair = Serve(FreshClass().Method(
      "keep:", [&kept](std::function<int(int)> callback) { kept.set_value(std::move(callback)); }));
  pair.proxy.Send<void, "keep:">([](int n) { return n + 1; });
  EXPECT_EQ(std::async(std::launch::async, kept.get_future().get(), 1).get(), 2);
}

// Two objects whose methods call each other at the same moment.
std::array<Result<void>, 2> CrossChains(const std::array<Network::Pair*, 2>& pairs,
                                        std::array<Latch, 2>& entered, Timeout timeout) {
  std::array<Future<void>, 2> calls;
  for (int i = 0; i < 2; ++i) {
    pairs[i]->object.Set("other", pairs[i]->server.Lookup(pairs[1 - i]->object.GetClass().name()));
  }
  for (int i = 0; i < 2; ++i)
    calls[i] = pairs[i]->proxy.With({.timeout = timeout})->SendAsync<void, "cross:">(i);
  EXPECT_TRUE(entered[0].Wait() && entered[1].Wait());
  return {calls[0].TryGet(), calls[1].TryGet()};
}

Class Crossing(std::array<Latch, 2>& entered, Concurrency concurrency) {
  return FreshClass()
      .Calls(concurrency)
      .Property<Ref>("other")
      .Method("touch", [] {})
      .Method("cross:", [&entered](Self self, int side) {
        entered[side].Open();
        entered[1 - side].Wait();
        self.Get<Ref>("other").Send<void, "touch">();
      });
}

TEST_P(Threads, CrossingChainsEndAtTheDeadlineNamingTheHolder) {
  std::array<Latch, 2> entered;
  Pair a = Serve(Crossing(entered, Concurrency::kSerial));
  Pair b = Serve(Crossing(entered, Concurrency::kSerial));
  // The first to expire frees its object, which may let the other through.
  const auto results = CrossChains({&a, &b}, entered, 1s);
  EXPECT_TRUE(
      Failed(results[0].ok() ? results[1] : results[0], Code::kDeadline, "busy with cross:"));
}

TEST_P(Threads, YieldingObjectsLetCrossingChainsThrough) {
  std::array<Latch, 2> entered;
  Pair a = Serve(Crossing(entered, Concurrency::kYielding));
  Pair b = Serve(Crossing(entered, Concurrency::kYielding));
  for (const Result<void>& result : CrossChains({&a, &b}, entered, kPatience))
    EXPECT_TRUE(result.ok());
}

TEST_P(Heartbeats, PassABlockedMethodAsDoOtherObjectsCallsAndItsProgress) {
  Latch progressed;
  Latch release;
  NodeOptions touchy = Options();
  touchy.silence_timeout = 800ms;
  const Pair pair = Serve(
      FreshClass()
          .Method("other", [] { return Instance(FreshClass().Method("ping", [] { return 1; })); })
          .Method("block:",
                  [&](const Ref& progress) {
                    progress.SendOneway<"call">();
                    return release.Wait();
                  }),
      touchy, touchy);
  const Ref other = pair.proxy.Send<Ref, "other">();
  Future<bool> blocked = pair.proxy.SendAsync<bool, "block:">([&] { progressed.Open(); });
  EXPECT_TRUE(progressed.Wait());
  // Nothing but heartbeats passes for more than twice the silence that would end the connection.
  EXPECT_ERROR(kDeadline, "", pair.proxy.With({.timeout = 1700ms})->Send<Ref, "other">());
  EXPECT_EQ((other.Send<int, "ping">()), 1);
  release.Open();
  EXPECT_TRUE(blocked.Get());
}

TEST_P(Heartbeats, AndReleasesFlowWhenEveryWorkerIsBusy) {
  std::atomic<int> running = 0;
  NodeOptions two_workers = Options();
  two_workers.max_threads = 2;
  two_workers.silence_timeout = 800ms;
  Ref token = Instance(Class::Root());
  const Pair pair = Serve(FreshClass()
                              .Calls(Concurrency::kConcurrent)
                              .Method("token", [&] { return token; })
                              .Method("hang",
                                      [&](const std::stop_token& stop) {
                                        ++running;
                                        Latch().Wait(stop);
                                      }),
                          two_workers);
  Ref held = pair.proxy.Send<Ref, "token">();
  std::vector<Future<void>> hanging(100);
  for (Future<void>& call : hanging) call = pair.proxy.SendAsync<void, "hang">();
  ASSERT_TRUE(Eventually([&] { return running == 2; }));
  EXPECT_ERROR(kDeadline, "", pair.proxy.With({.timeout = 1700ms})->Send<Ref, "token">());
  EXPECT_EQ(running, 2);
  const std::size_t exports = pair.server.Stats().exports;
  held = nullptr;
  EXPECT_TRUE(Eventually([&] { return pair.server.Stats().exports == exports - 1; }));
  for (const Future<void>& call : hanging) call.Cancel();
  EXPECT_TRUE((pair.proxy.Send<Ref, "token">()));
}

TEST_P(Threads, FloodingAFrozenServiceStaysBoundedAndSparesOtherTraffic) {
  const auto frozen = StartDemo("frozen");
  const auto healthy = StartDemo("healthy");
  Node client = Join();
  const Ref victim = client.Lookup("frozen");
  ASSERT_TRUE(victim.RespondsTo("echo:"));  // By now the connection is on its final route.
  const Ref bystander = client.Lookup("healthy");
  frozen->Suspend();
  const Bytes chunk(100'000);
  Result<void> sent;
  int accepted = -1;
  for (; sent.ok() && accepted < 10'000; ++accepted)
    sent = Try([&] { victim.With({.timeout = 100ms})->SendOneway<"echo:">(chunk); });
  EXPECT_TRUE(Failed(sent, Code::kOverloaded, "not kept up"));
  EXPECT_LT(accepted, 200);
  EXPECT_LT(broker_.value().Stats().queued_bytes, 20U << 20);
  EXPECT_EQ((bystander.Send<int, "increment">()), 1);

  // A sender with more patience waits, and goes on when the service does.
  auto waiting =
      std::async(std::launch::async, [&] { return victim.SendAsync<int, "increment">().Get(); });
  frozen->Signal(SIGCONT);
  EXPECT_EQ(waiting.get(), 1);
}

TEST_P(Threads, ReplacedMethodReachesRemoteCallers) {
  const Class parent = FreshClass().Method("version", [] { return 0; });
  const Pair pair = Serve(Define(std::string(parent.name()) + "Child", parent));
  const std::jthread racer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) pair.proxy.Send<int, "version">();
  });
  for (int version = 1; version < 100; ++version) {
    parent.ReplaceMethod("version", [version] { return version; });
    ASSERT_EQ((pair.proxy.Send<int, "version">()), version);
  }
}

TEST_P(Threads, ChildrenShareAQueueAndTheOwnerCanJoinIt) {
  int shared = 0;
  const Class worker = FreshClass().Method("bump", [&shared] { return shared = shared + 1; });
  const Pair pair = Serve(FreshClass().Method("child", [worker](Self self) {
    Ref child = Instance(worker);
    ShareQueue(child, self);
    return child;
  }));
  const Ref child = pair.proxy.Send<Ref, "child">();
  Future<int> bumped;
  {
    const Handle queue = JoinQueue(pair.object);
    bumped = child.SendAsync<int, "bump">();
    ASSERT_TRUE(child.RespondsTo("bump"));
    EXPECT_FALSE(bumped.ready());
    shared = 10;
  }
  EXPECT_EQ(bumped.Get(), 11);
  EXPECT_ERROR(kMisuse, "before its own is first used", ShareQueue(pair.object, Instance(worker)));
}

TEST_P(Threads, ExecutorRunsMethodsAndCompletionsOnTheProgramsOwnThread) {
  Inbox<std::function<void()>> posted;
  std::size_t taken = 0;
  std::vector<std::thread::id> ran_on;
  NodeOptions own_loop = Options();
  own_loop.executor = [&posted](std::function<void()> work) { posted.Add(std::move(work)); };
  const Pair pair =
      Serve(FreshClass().Method("work", [&] { ran_on.push_back(std::this_thread::get_id()); }),
            own_loop, own_loop);
  pair.proxy.SendAsync<void, "work">().Then([&](const Result<void>& result) {
    ran_on.push_back(result.ok() ? std::this_thread::get_id() : std::thread::id());
  });
  while (ran_on.size() < 2 && !HasFailure()) {
    const auto work = posted.Await(taken + 1);
    work.at(taken++)();
  }
  EXPECT_THAT(ran_on, ElementsAre(std::this_thread::get_id(), std::this_thread::get_id()));
}

TEST_P(Threads, BlockingSendsThatTimeOutOnAFrozenServiceSpareOtherTraffic) {
  NodeOptions patient = Options();
  patient.silence_timeout = 1h;
  const auto frozen = StartDemo("frozen");
  Node client = Node::Connect(patient);
  const Ref victim = client.Lookup("frozen");
  ASSERT_TRUE(victim.RespondsTo("echo:"));  // By now the connection is on its final route.
  frozen->Suspend();
  const Bytes chunk(8 << 20);
  for (int i = 0; i < 24; ++i)
    EXPECT_FALSE((victim.With({.timeout = 20ms})->TrySend<void, "echo:">(chunk).ok()));
  EXPECT_THAT(client.Names(), ElementsAre("frozen"));
  EXPECT_TRUE(Eventually([&] {
    return client.Stats().unanswered_sent + broker_.value().Stats().unanswered_sent <= 16;
  }));
}

TEST_P(Threads, NameIsResolvedAgainThoughEveryWorkerIsBusy) {
  NodeOptions one_worker = Options();
  one_worker.max_threads = 1;
  const Class inner_class = FreshClass().Method("ping", [] { return 1; });
  Pair inner = Serve(inner_class);
  Pair outer =
      Serve(FreshClass().Property<Ref>("inner").Method(
                "relay", [](Self self) { return self.Get<Ref>("inner").Send<int, "ping">(); }),
            one_worker);
  outer.object.Set("inner", outer.server.Lookup(inner_class.name()));
  inner.publication.Reset();
  inner.publication = inner.server.Publish(inner_class.name(), Instance(inner_class));
  EXPECT_EQ((outer.proxy.Send<int, "relay">()), 1);
}

TEST_P(Threads, StopCallbackMayNotWaitForACall) {
  Latch started;
  Inbox<Result<bool>> attempts;
  const Pair pair =
      Serve(FreshClass().Method("hang:", [&](const Ref& other, const std::stop_token& stop) {
        const std::stop_callback callback(
            stop, [&] { attempts.Add(other.TrySend<bool, "objwire.exports:">("x")); });
        started.Open();
        attempts.Await(1);
      }));
  const Future<void> call = pair.proxy.SendAsync<void, "hang:">(Instance(Class::Root()));
  ASSERT_TRUE(started.Wait());
  call.Cancel();
  EXPECT_TRUE(Failed(attempts.Await(1).at(0), Code::kMisuse, "stop callback"));
}

// Its destructor, which runs after the answer has left, waits until the caller's next call is in.
struct Lingering {
  int unused = 0;
  std::shared_ptr<Handle> on_destruction{};
};
OBJWIRE_STRUCT(Lingering, unused)

TEST_P(Threads, CallbackReentersTwiceThoughTheFirstCallIsSlowToFinish) {
  std::atomic<const Node*> server = nullptr;
  std::atomic<bool> first_answered = false;
  const auto await_next_call = [&] {
    EXPECT_TRUE(Eventually(
        [&] { return first_answered && server.load()->Stats().unanswered_received == 2; }));
  };
  const Pair pair = Serve(
      FreshClass()
          .Method("run:", [](const std::function<int()>& callback) { return callback(); })
          .Method("first", [&] { return Lingering{0, std::make_shared<Handle>(await_next_call)}; })
          .Method("second", [] { return 2; }));
  server = &pair.server;
  const std::function<int()> callback = [&] {
    pair.proxy.Send<Lingering, "first">();
    first_answered = true;
    return pair.proxy.Send<int, "second">();
  };
  EXPECT_EQ((pair.proxy.Send<int, "run:">(callback)), 2);
}

}  // namespace
}  // namespace objwire::testing
