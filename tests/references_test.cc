// Objects and callbacks by reference: identity and lifetime.
#include <csignal>
#include <map>
#include <thread>
#include <unordered_set>

#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

ON_EVERY_ROUTE(References);

struct Counter {
  int count = 0;
};
const Class kCounter =
    Define<Counter>("Counter")
        .Method("increment", [](Counter& counter) { return ++counter.count; })
        .ClassMethod("startingAt:", [](int count) { return std::make_shared<Counter>(count); })
        .Property("count", &Counter::count)
        .Adopts(Protocol::Define("Counting"));

Class Echo() {
  return FreshClass()
      .Method("echo:", [](Value value) { return value; })
      .Method("poke:", [](const Ref& counter) { return counter.Send<int, "increment">(); });
}

TEST_P(References, ObjectsPassInBothDirectionsAndComeHomeAsThemselves) {
  const Pair pair = Serve(Echo());
  const Ref mine = New<Counter>();
  EXPECT_EQ((pair.proxy.Send<int, "poke:">(mine)), 1);
  const Value nested = Value::Map{{"list", Value::List{mine, mine}}};
  EXPECT_EQ((pair.proxy.Send<Value, "echo:">(nested)), nested);
  const auto shared = std::make_shared<Counter>();
  EXPECT_EQ((pair.proxy.Send<std::shared_ptr<Counter>, "echo:">(shared)), shared);
}

TEST_P(References, ProxyByNameSentToItsOwnerIsTheOriginal) {
  const Pair pair = Serve(FreshClass().Method(
      "isMe:", [](Self self, const Ref& other) { return other == self.ref(); }));
  EXPECT_TRUE((pair.proxy.Send<bool, "isMe:">(pair.proxy)));
}

TEST_P(References, CallbacksAreArgumentsAndResultsAndMayBeNested) {
  using Function = std::function<int(int)>;
  const Pair pair =
      Serve(FreshClass().Method("compose:", [](std::vector<Function> steps) -> Function {
        return [steps = std::move(steps)](int n) { return steps.at(1)(steps.at(0)(n)); };
      }));
  const auto composed = pair.proxy.Send<Function, "compose:">(
      std::vector<Function>{[](int n) { return n + 1; }, [](int n) { return n * 10; }});
  EXPECT_EQ(composed(4), 50);
}

struct CounterApi : Interface {
  Stub<int(), "increment"> Increment{ref};
};
struct FactoryApi : Interface {
  Stub<CounterApi(int), "startingAt:"> StartingAt{ref};
};

TEST_P(References, PublishedClassIsAFactoryAndInterfacesAreTyped) {
  Node server = Join();
  Node client = Join();
  const Handle publication = server.Publish("counters", kCounter);
  const FactoryApi factory{client.Lookup("counters")};
  EXPECT_EQ(factory.StartingAt(41).Increment(), 42);
  EXPECT_ERROR(kNoSuchSelector, "alloc", factory.ref.Send<Ref, "alloc">());
}

TEST_P(References, IntrospectionAndPropertiesWorkThroughAProxy) {
  const Pair pair = Serve(kCounter);
  EXPECT_TRUE(pair.proxy.RespondsTo("increment"));
  EXPECT_FALSE(pair.proxy.RespondsTo("dealloc"));
  EXPECT_TRUE(pair.proxy.ConformsTo(Protocol::Find("Counting")));
  pair.proxy.Set("count", 7);
  EXPECT_EQ(pair.proxy.Get<int>("count"), 7);
  EXPECT_EQ((pair.proxy.Send<int, "count">()), 7);
  const Pair secretive = Serve(FreshClass().Property<int>("own", {.local = true}).Ivar<int>("raw"));
  for (const char* key : {"own", "raw"})
    EXPECT_ERROR(kNoSuchSelector, "exports no property", secretive.proxy.Get(key));
}

TEST_P(References, ReleaseRacingResendKeepsTheObjectAndFreesItOnce) {
  Ref counter = New<Counter>();
  const Weak weak = counter;
  const Pair pair = Serve(
      FreshClass().Calls(Concurrency::kConcurrent).Method("get", [&weak] { return weak.Lock(); }));
  const auto churn = [&] {
    for (int i = 0; i < 500; ++i) pair.proxy.Send<Ref, "get">().Send<int, "increment">();
  };
  for (std::thread& thread : std::array{std::thread(churn), std::thread(churn), std::thread(churn)})
    thread.join();
  EXPECT_EQ((pair.proxy.Send<Ref, "get">().Send<int, "count">()), 1500);
  counter = nullptr;
  EXPECT_TRUE(Eventually([&] { return weak.expired(); }));
}

TEST_P(References, ExportsReturnToBaselineWhenDroppedOrWhenTheHolderLeaves) {
  const Ref counter = New<Counter>();
  Pair pair = Serve(FreshClass().Method(
      "copies:", [&counter](int count) { return std::vector(count, counter); }));
  pair.object = nullptr;
  const std::size_t baseline = pair.server.Stats().exports;
  auto copies = pair.proxy.Send<std::vector<Ref>, "copies:">(10'000);
  EXPECT_EQ(std::unordered_set<Ref>(copies.begin(), copies.end()).size(), 1U);
  EXPECT_EQ(pair.server.Stats().exports, baseline + 1);
  copies.clear();
  EXPECT_TRUE(Eventually([&] { return pair.server.Stats().exports == baseline; }));
  copies = pair.proxy.Send<std::vector<Ref>, "copies:">(10'000);
  pair.client.Close();
  EXPECT_TRUE(Eventually([&, links = GetParam() == Route::kAcrossBrokers ? 1U : 0U] {
    return pair.server.Stats().exports == 1 && broker_.value().Stats().imports == 1 + links;
  }));
}

TEST_P(References, HandedOnObjectWorksWhileTheMiddlemanLives) {
  const Ref original = New<Counter>();
  std::vector<Ref> kept;
  Latch noticed;
  const Pair b =
      Serve(FreshClass()
                .Method("get", [&] { return original; })
                .Method("isOriginal:", [&](const Ref& other) { return other == original; }));
  const Pair c = Serve(FreshClass()
                           .Method("keep:", [&](const Ref& object) { kept.push_back(object); })
                           .Method("last", [&] { return kept.back(); }));
  Node a = Join();
  const Ref at_b = a.Lookup(b.object.GetClass().name());
  const Ref at_c = a.Lookup(c.object.GetClass().name());
  for (int i = 0; i < 2; ++i) at_c.Send<void, "keep:">(at_b.Send<Ref, "get">());
  const Handle queue = JoinQueue(c.object);
  EXPECT_EQ(kept.at(0), kept.at(1));
  EXPECT_EQ((kept[0].Send<int, "increment">()), 1);
  const Handle notice = WhenGone(kept[0], [&] { noticed.Open(); });
  EXPECT_TRUE((at_b.Send<bool, "isOriginal:">(at_b.Send<Ref, "get">())));
  a.Close();
  if (!direct()) {
    // Both reach it through the broker, so the middleman was never on the path.
    EXPECT_EQ((kept[0].Send<int, "increment">()), 2);
    return;
  }
  EXPECT_TRUE(noticed.Wait());
  EXPECT_ERROR(kGone, "the object is gone", kept[0].Send<int, "increment">());
}

TEST_P(References, HandedOnObjectIsTheOriginalWhenItComesBack) {
  const Ref original = New<Counter>();
  const Pair b =
      Serve(FreshClass()
                .Method("get", [&] { return original; })
                .Method("isOriginal:", [&](const Ref& other) { return other == original; }));
  const Pair c = Serve(Echo());
  Node a = Join();
  const Ref at_b = a.Lookup(b.object.GetClass().name());
  const Ref round_trip =
      a.Lookup(c.object.GetClass().name()).Send<Ref, "echo:">(at_b.Send<Ref, "get">());
  EXPECT_TRUE((at_b.Send<bool, "isOriginal:">(round_trip)));
}

TEST_P(References, WithdrawingOrClosingFromWithinAMethodIsSafe) {
  Pair* self = nullptr;
  std::atomic<bool> ready = false;
  const Class cls =
      FreshClass()
          .Method("withdraw", [&] { return ready && (self->publication.Reset(), true); })
          .Method("close", [&] { return ready && (self->server.Close(), true); });
  for (const char* selector : {"withdraw", "close"}) {
    Pair pair = Serve(cls);
    self = &pair;
    ready = true;
    Latch noticed;
    const Handle notice = WhenGone(pair.proxy, [&] { noticed.Open(); });
    EXPECT_EQ(pair.proxy.Perform(selector, {}), Value(true));
    EXPECT_TRUE(noticed.Wait());
    const Error error = pair.proxy.TrySend<bool, "withdraw">().error();
    EXPECT_TRUE(IsError(error, Code::kGone, "gone"));
    EXPECT_FALSE(error.may_have_run());
    const Handle after_the_method = JoinQueue(pair.object);
  }
}

TEST_P(References, DeadProxyHashesComparesAndPrintsLocally) {
  Pair pair = Serve(kCounter);
  pair.client.Close();
  const Ref copy = pair.proxy;
  EXPECT_EQ(std::hash<Ref>()(copy), std::hash<Ref>()(pair.proxy));
  EXPECT_EQ(copy, pair.proxy);
  EXPECT_EQ(ToString(copy), "<proxy for Counter>");
  EXPECT_ERROR(kGone, "closed", copy.Send<int, "count">());
}

TEST_P(References, HundredThousandMapsTravelByValueInOneReply) {
  using Rows = std::vector<std::map<std::string, int>>;
  const Rows rows(100'000, {{"a", 1}, {"b", 2}});
  const Pair pair = Serve(FreshClass().Method("rows", [&rows] { return rows; }));
  const std::size_t baseline = pair.server.Stats().exports;
  EXPECT_TRUE((pair.proxy.Send<Rows, "rows">() == rows));
  EXPECT_EQ(pair.server.Stats().exports, baseline);
}

TEST_P(References, StaleReferenceNeverReachesASuccessorButTheNameDoes) {
  auto demo = StartDemo();
  Node client = Join();
  const Ref named = client.Lookup("demo");
  const Ref old_counter = named.Send<Ref, "newCounter">();
  Latch noticed;
  const Handle notice = WhenGone(old_counter, [&] { noticed.Open(); });
  demo.reset();
  ASSERT_TRUE(noticed.Wait());
  ASSERT_TRUE(Eventually([&] { return client.Names().empty(); }));
  demo = StartDemo();
  const Ref new_counter = named.Send<Ref, "newCounter">();
  EXPECT_EQ((named.Send<int, "pid">()), demo->id());
  EXPECT_ERROR(kGone, "", old_counter.Send<int, "increment">());
  EXPECT_EQ((new_counter.Send<int, "increment">()), 1);
  EXPECT_EQ(client.Lookup("demo"), named);
}

TEST_P(References, FailedPublishLeavesTheObjectToItsHolders) {
  const Ref counter = New<Counter>();
  Pair pair = Serve(FreshClass().Method("get", [&counter] { return counter; }));
  const Ref held = pair.proxy.Send<Ref, "get">();
  const Handle publication = pair.client.Publish("taken", New<Counter>());
  EXPECT_ERROR(kNameTaken, "", pair.server.Publish("taken", counter));
  EXPECT_EQ((held.Send<int, "increment">()), 1);
}

TEST_P(References, LookupGivesTheNamesPresentObjectThoughTheOldOneLives) {
  Pair pair = Serve(kCounter);
  const Handle alias = pair.server.Publish("alias", pair.object);
  pair.publication.Reset();
  pair.publication = pair.server.Publish("Counter", New<Counter>(9));
  EXPECT_EQ((pair.client.Lookup("Counter").Send<int, "count">()), 9);
}

}  // namespace
}  // namespace objwire::testing
