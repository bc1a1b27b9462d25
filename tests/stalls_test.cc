// Whatever is slow, blocked or numerous holds up nothing else.
#include <csignal>
#include <filesystem>
#include <future>

#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;

ON_EVERY_ROUTE(Stalls);
ON_EVERY_ROUTE_TO_A_BROKER(StallsAtTheBroker);

std::ptrdiff_t CountThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_P(Stalls, EventsAndMetersNeedNoWorkerThatAMethodCanOccupy) {
  std::atomic<int> running = 0;
  Latch release;
  NodeOptions two_workers = NextOptions();
  two_workers.max_threads = 2;
  Pair pair = Serve(FreshClass()
                        .Calls(Concurrency::kConcurrent)
                        .Event<int>("tick")
                        .Method("hang", [&] { return ++running, release.Wait(); }),
                    two_workers);
  Inbox<Update> updates;
  std::vector<Future<bool>> hanging(10);
  for (Future<bool>& call : hanging) call = pair.proxy.SendAsync<bool, "hang">();
  ASSERT_TRUE(Eventually([&] { return running == 2; }));

  const Handle watch =
      pair.client.Watch(pair.proxy, "tick", [&](const Update& one) { updates.Add(one); });
  for (int i = 0; i < 500; ++i) Emit(pair.object, "tick", i);
  EXPECT_EQ(updates.Await(500).back().value->As<int>(), 499);
  EXPECT_TRUE(Try([&] { return LoadMeter(pair.proxy).Read(); }).ok());
  EXPECT_EQ(running, 2);
  release.Open();
  for (Future<bool>& call : hanging) EXPECT_TRUE(call.Get());
}

TEST_P(Stalls, NamesComeBackThoughEveryWorkerIsBlocked) {
  Latch started;
  Latch release;
  NodeOptions one_worker = Options();
  one_worker.max_threads = 1;
  Pair pair = Serve(FreshClass().Method("hang", [&] { return started.Open(), release.Wait(); }),
                    one_worker, Options());
  pair.proxy.SendOneway<"hang">();
  ASSERT_TRUE(started.Wait());
  StopBroker();
  StartBroker();
  EXPECT_TRUE(Join().WaitFor(pair.object.GetClass().name()));
  release.Open();
}

TEST_P(Stalls, ConcurrentMethodThatWasQuickOverlapsOnceItBlocks) {
  std::atomic<int> inside = 0;
  const Pair pair =
      Serve(FreshClass().Calls(Concurrency::kConcurrent).Method("meet:", [&inside](int count) {
        if (count != 0) ++inside;
        return Eventually([&] { return inside >= count; });
      }));
  for (int i = 0; i < 1000; ++i) pair.proxy.Send<bool, "meet:">(0);
  std::vector<Future<bool>> calls(50);
  for (Future<bool>& call : calls) call = pair.proxy.SendAsync<bool, "meet:">(50);
  for (Future<bool>& call : calls) EXPECT_TRUE(call.Get());
}

TEST_P(Stalls, YieldingObjectServesMoreCallsThanThereAreThreads) {
  NodeOptions two_workers = NextOptions();
  two_workers.max_threads = 2;
  int steps = 0;  // Not atomic, as only the holder of the turn takes one.
  const Pair pair = Serve(FreshClass()
                              .Calls(Concurrency::kYielding)
                              .Method("ask:",
                                      [&](const Ref& other) {
                                        ++steps;
                                        const int answer = other.Send<int, "ping">();
                                        ++steps;
                                        return answer;
                                      }),
                          two_workers);
  const Ref other = Instance(Pinger());
  std::vector<Future<int>> calls(300);
  for (Future<int>& call : calls) call = pair.proxy.SendAsync<int, "ask:">(other);
  for (Future<int>& call : calls) ASSERT_EQ(call.Get(), 1);
  const Handle turn = JoinQueue(pair.object);
  EXPECT_EQ(steps, 600);
}

TEST_P(Stalls, MethodsThatJoinAQueueAndItsOwnCallsBothGoOn) {
  for (const std::size_t threads : {1, 3}) {
    NodeOptions few_workers = NextOptions();
    few_workers.max_threads = threads;
    int uses = 0;
    int next = 0;
    Ref device = Instance(FreshClass().Method("step:", [&](int n) { return ++uses, n == next++; }));
    const Pair pair = Serve(FreshClass()
                                .Calls(Concurrency::kConcurrent)
                                .Method("device", [&] { return device; })
                                .Method("use",
                                        [&] {
                                          const Handle turn = JoinQueue(device);
                                          return ++uses > 0;
                                        }),
                            few_workers);
    const Ref proxy = pair.proxy.Send<Ref, "device">();
    std::vector<Future<bool>> calls;
    for (int n = 0; n < 1000; ++n) {
      calls.push_back(pair.proxy.SendAsync<bool, "use">());
      calls.push_back(proxy.SendAsync<bool, "step:">(n));
    }
    for (Future<bool>& call : calls) ASSERT_TRUE(call.Get());
    const Handle turn = JoinQueue(device);
    EXPECT_EQ(uses, 2000);
  }
}

TEST_P(Stalls, EventLoopJoinsAQueueAheadOfACallThatWaitsForTheLoop) {
  Inbox<std::function<void()>> posted;
  NodeOptions own_loop = NextOptions();
  own_loop.executor = [&posted](std::function<void()> work) { posted.Add(std::move(work)); };
  int runs = 0;
  const Pair pair = Serve(FreshClass().Method("run", [&runs] { return ++runs; }), own_loop);
  std::size_t taken = 0;
  for (int round = 0; round < 2; ++round) {
    Future<int> call = pair.proxy.SendAsync<int, "run">();
    const std::function<void()> early = posted.Await(taken + 1).at(taken);
    {
      const Handle turn = JoinQueue(pair.object);
      early();  // As a nested loop would.
      EXPECT_EQ(runs, round);
    }
    taken += 2;
    posted.Await(taken).at(taken - 1)();
    EXPECT_EQ(call.Get(), round + 1);
  }
}

std::function<int()> while_decoding;

struct Row {
  int number = 0;
};
OBJWIRE_STRUCT(Row, number)

struct SlowRow {
  int number = while_decoding();
};
OBJWIRE_STRUCT(SlowRow, number)

TEST_P(Stalls, CallsPassALargeResultThatIsBeingDecoded) {
  Latch decoding;
  Latch release;
  while_decoding = [] { return 0; };
  const Pair pair =
      Serve(FreshClass().Method("ping", [] { return 1; }).Method("rows:", [](int count) {
        return std::vector(count, Row{7});
      }));
  pair.proxy.Send<std::vector<SlowRow>, "rows:">(1);
  while_decoding = [&] { return decoding.Open(), static_cast<int>(release.Wait()); };
  auto rows = pair.proxy.SendAsync<std::vector<SlowRow>, "rows:">(100'000);
  ASSERT_TRUE(decoding.Wait());
  EXPECT_TRUE(Answers(pair.proxy));
  EXPECT_FALSE(rows.ready());
  release.Open();
  EXPECT_EQ(rows.Get().at(99'999).number, 7);
}

TEST_P(Stalls, ProxiesAndWatchesOfAnAbsentOwnerTakeNoThreadsAndAllComeBack) {
  constexpr std::size_t kNames = 300;
  Inbox<Update> updates;
  Node owner = Node::Connect(Options());
  Node client = Node::Connect(Options());
  const Class cls = FreshClass().Property<int>("level").Method("ping", [] { return 1; });
  const auto publish_all = [&] {
    std::vector<Handle> publications(kNames);
    for (std::size_t i = 0; i < kNames; ++i)
      publications[i] = owner.Publish(std::format("n{}", i), Instance(cls));
    return publications;
  };
  std::vector<Handle> publications = publish_all();
  std::vector<Ref> proxies(kNames);
  std::vector<Handle> watches(kNames);
  for (std::size_t i = 0; i < kNames; ++i) {
    proxies[i] = client.Lookup(std::format("n{}", i));
    watches[i] = client.Watch(proxies[i], "level", [&](const Update& one) { updates.Add(one); });
  }
  updates.Await(kNames);
  const std::ptrdiff_t threads = CountThreads();

  publications.clear();
  ASSERT_TRUE(Eventually([&] { return broker_.value().Stats().unanswered_received >= kNames; }));
  EXPECT_LT(CountThreads(), threads + 30);
  publications = publish_all();
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::count_if(updates.items(), [](const Update& one) {
             return one.value.has_value();
           }) >= std::ptrdiff_t{2 * kNames};
  }));
  EXPECT_TRUE(std::ranges::all_of(proxies, Answers));
}

TEST_P(StallsAtTheBroker, EveryNameOfADeadOwnerGoesAndANewOwnerKeepsItsOwn) {
  Node heir = Node::Connect(Options());
  const Ref object = Instance(Pinger());
  const int count = GetParam() == Route::kAcrossBrokers ? 20 : 3000;
  std::vector<Handle> publications(count);
  Node owner = Node::Connect(Options());
  for (int i = 0; i < count; ++i) publications[i] = owner.Publish(std::format("n{}", i), object);
  owner.Close();
  const std::string last = std::format("n{}", count - 1);
  Handle inherited;
  ASSERT_TRUE(
      Eventually([&] { return Try([&] { inherited = heir.Publish(last, object); }).ok(); }));
  EXPECT_TRUE(Eventually([&] { return heir.Names() == std::vector{last}; }));
}

TEST(ListeningNode, AnswersWaitForWhenTheNameIsPublished) {
  const TemporaryFolder folder;
  Node server = Node::Listen("unix://" + folder.Path("socket"));
  Node client = Node::Connect({.broker = server.addresses()[0]});
  auto found = std::async(std::launch::async, [&] { return client.WaitFor("late"); });
  ASSERT_TRUE(Eventually([&] { return server.Stats().unanswered_received == 1; }));
  const Handle publication = server.Publish("late", Instance(Pinger()));
  EXPECT_TRUE(Answers(found.get()));
  EXPECT_THAT(client.Names(), ElementsAre("late"));
}

}  // namespace
}  // namespace objwire::testing
