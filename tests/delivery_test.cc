// How a watch's updates are delivered: their types, a slow subscriber, a busy owner, and the end.
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;
using Ints = Inbox<UpdateOf<int>>;

ON_EVERY_ROUTE(Deliveries);
using OverTcp = Network;
INSTANTIATE_TEST_SUITE_P(On, OverTcp, ::testing::Values(Route::kRelayed),
                         ::testing::PrintToStringParamName());

struct Reading {
  int channel = 0;
  std::vector<double> volts;
  bool operator==(const Reading&) const = default;
};
OBJWIRE_STRUCT(Reading, channel, volts)

template <class T>
auto Into(Inbox<T>& inbox) {
  return [&inbox](const T& update) { inbox.Add(update); };
}

// A bare gap is -1, and a value after a gap has 1000 added.
std::vector<int> Numbers(const std::vector<UpdateOf<int>>& updates) {
  std::vector<int> numbers;
  numbers.reserve(updates.size());
  for (const auto& update : updates)
    numbers.push_back(update.value ? *update.value + (update.gap ? 1000 : 0) : -1);
  return numbers;
}

TEST_P(Deliveries, TypedAndUntypedWatchersGetTheSameValues) {
  Inbox<UpdateOf<Reading>> typed;
  Inbox<Update> boxed;
  Inbox<UpdateOf<std::optional<int>>> nullable;
  Pair pair = Serve(FreshClass().Event<Reading>("reading").Event<std::optional<int>>("limit"));
  const Handle first = pair.client.Watch<Reading>(pair.proxy, "reading", Into(typed));
  const Handle second = pair.client.Watch(pair.proxy, "reading", Into(boxed));
  const Handle third = pair.client.Watch<std::optional<int>>(pair.proxy, "limit", Into(nullable));
  EXPECT_ERROR(kBadArguments, "is Reading, but was watched as int32",
               pair.client.Watch<int>(pair.proxy, "reading", [](const auto&) {}));
  const Reading reading{3, std::vector<double>(10'000, 0.5)};
  Emit(pair.object, "reading", reading);
  Emit(pair.object, "reading", Value::From(reading));
  Emit(pair.object, "reading", "not a reading");
  Emit(pair.object, "limit", std::optional<int>());
  const auto updates = typed.Await(3);
  EXPECT_EQ(updates.at(0).value, reading);
  EXPECT_EQ(updates.at(1).value, reading);
  EXPECT_TRUE(updates.at(2).gap && !updates.at(2).value);
  EXPECT_EQ(boxed.Await(3).at(0).value, Value::From(reading));
  EXPECT_TRUE(nullable.Await(1).at(0).value.has_value());
}

TEST_P(OverTcp, UpdateThatDoesNotFitIsLostAlone) {
  Ints on_topic;
  Inbox<UpdateOf<std::int8_t>> narrowed;
  Pair pair = Serve(FreshClass().Event<int>("tick"));
  const Handle first = pair.client.WatchTopic<int>("lab", Into(on_topic));
  const Handle second = pair.client.Watch<std::int8_t>(pair.proxy, "tick", Into(narrowed));
  std::vector<int> expected;
  for (int n = 0; n < 100; ++n) {
    const bool fits = n % 30 != 0;
    pair.server.Emit("lab", fits ? Value(n) : n == 30 ? Value() : Value("oops"));
    Emit(pair.object, "tick", fits ? n : 1000);
    expected.push_back(fits ? n : -1);
  }
  EXPECT_EQ(Numbers(on_topic.Await(100)), expected);
  for (std::size_t n = 0; const auto& update : narrowed.Await(100))
    EXPECT_EQ(update.value.value_or(-1), expected.at(n++));
}

TEST_P(OverTcp, CallbackOfARefusedWatchNeverRuns) {
  Ints updates;
  Pair pair = Serve(FreshClass().Property<int>("level"));
  for (int round = 0; round < 20; ++round)
    EXPECT_ERROR(kDenied, "has not allowed",
                 pair.client.Watch<int>(pair.proxy, "level", Into(updates), Delivery::kLossless));
  EXPECT_TRUE(updates.items().empty());
}

TEST_P(Deliveries, LatestSkipsToTheNewestValue) {
  Latch go_on;
  Ints updates;
  Pair pair = Serve(FreshClass().Event<int>("level"));
  const Handle watch = pair.client.Watch<int>(
      pair.proxy, "level",
      [&](const auto& update) {
        updates.Add(update);
        go_on.Wait();
      },
      Delivery::kLatest);
  for (int n = 0; n <= 500; ++n) Emit(pair.object, "level", n);
  go_on.Open();
  EXPECT_THAT(Numbers(updates.Await(2)), ElementsAre(0, 1500));
}

TEST_P(Deliveries, LosslessSlowsItsPublisherAndNeedsItsConsent) {
  constexpr int kUpdates = 100;
  Latch go_on;
  Ints firsts;
  std::atomic<int> emitted = 0;
  Pair pair = Serve(FreshClass().Event<Bytes>("chunk").AllowLossless().Event<Bytes>("other"));
  EXPECT_ERROR(kDenied, "has not allowed",
               pair.client.Watch(pair.proxy, "other", [](const Update&) {}, Delivery::kLossless));
  const Handle watch = pair.client.Watch<Bytes>(
      pair.proxy, "chunk",
      [&](const auto& update) {
        go_on.Wait();
        firsts.Add({"", update.value.value().front(), update.gap});
      },
      Delivery::kLossless);
  const std::jthread publisher([&] {
    for (; emitted < kUpdates; ++emitted) Emit(pair.object, "chunk", Bytes(1 << 20, emitted));
  });
  ASSERT_TRUE(Eventually([&] { return emitted >= 32; }));
  EXPECT_LT(emitted, 52);
  go_on.Open();
  for (int n = 0; const int first : Numbers(firsts.Await(kUpdates))) ASSERT_EQ(first, n++);
}

TEST_P(Deliveries, LosslessWatcherThatNeverMovesIsGivenAGapInTheEnd) {
  Latch go_on;
  std::atomic<bool> had_gap = false;
  NodeOptions impatient = NextOptions();
  impatient.call_timeout = 1s;
  Pair pair = Serve(FreshClass().Event<int>("tick").AllowLossless(), impatient);
  const Handle watch = pair.client.Watch<int>(
      pair.proxy, "tick",
      [&](const auto& update) {
        go_on.Wait();
        had_gap = had_gap || update.gap;
      },
      Delivery::kLossless);
  for (int n = 0; n < 200'000; ++n) Emit(pair.object, "tick", n);
  go_on.Open();
  EXPECT_TRUE(Eventually([&] { return had_gap.load(); }));
}

TEST_P(Deliveries, LastUpdatesOfAServiceThatEndsAllArrive) {
  constexpr int kBurst = 60'000;
  Latch ended;
  std::atomic<int> next = 0;
  Pair pair = Serve(FreshClass().Event<int>("tick"));
  const Handle watch = pair.client.Watch<int>(pair.proxy, "tick", [&](const auto& update) {
    if (next == 0) ended.Wait();
    EXPECT_FALSE(update.gap);
    EXPECT_EQ(update.value, next++);
  });
  for (int n = 0; n < kBurst; ++n) Emit(pair.object, "tick", n);
  pair.publication.Reset();
  pair.server.Close();
  ended.Open();
  EXPECT_TRUE(Eventually([&] { return next == kBurst; }));
}

TEST_P(Deliveries, OwnerThatDiesLeavesAGapAtOnce) {
  Ints updates;
  const auto demo = StartDemo();
  Node client = Join();
  const Handle watch = client.Watch<int>(client.Lookup("demo"), "counted", Into(updates));
  demo->Signal(SIGKILL);
  EXPECT_THAT(Numbers(updates.Await(1)), ElementsAre(-1));
}

TEST_P(Deliveries, SecondUpdateDoesNotWaitForTheAnswerToTheFirst) {
  Latch go_on;
  Pair pair = Serve(FreshClass().Event<Bytes>("chunk"));
  const Handle watch = pair.client.Watch(pair.proxy, "chunk", [&](const Update&) { go_on.Wait(); });
  for (int n = 0; n < 8; ++n) Emit(pair.object, "chunk", Bytes(1 << 20));
  EXPECT_TRUE(Eventually([&] { return pair.client.Stats().unanswered_received >= 8; }));
  go_on.Open();
}

struct Stage {
  int position = 1;
  std::atomic<int> progress = 0;
  Latch moving;
  Latch arrived;
};

TEST_P(Deliveries, PropertyCanBeReadAndWatchedWhileALongMethodRuns) {
  static const Class cls =
      Define<Stage>("Stage")
          .Property("position", &Stage::position)
          .Property("progress", [](const Stage& stage) { return stage.progress.load(); })
          .Method("move", [](Self self, Stage& stage) {
            stage.position = 2;
            stage.progress = 50;
            NotifyChanged(self, "progress");
            stage.moving.Open();
            stage.arrived.Wait();
          });
  // A new class for each route, as a method that has been quick is not expected to be long.
  Ints positions;
  Pair pair = Serve(Define("Stage" + std::to_string(std::to_underlying(GetParam())), cls));
  Stage& stage = *pair.object.If<Stage>();
  Future<void> moved = pair.proxy.SendAsync<void, "move">();
  stage.moving.Wait();
  Future<Value> behind = pair.proxy.SendAsync<Value, "objwire.get:">("position");
  Node other = Join();
  const Ref proxy = other.Lookup(pair.object.GetClass().name());
  EXPECT_EQ(proxy.Get<int>("position"), 1);
  EXPECT_EQ(proxy.Get<int>("progress"), 50);
  EXPECT_EQ(GetPublished(pair.proxy, "progress"), 50);
  const Handle watch = other.Watch<int>(proxy, "position", Into(positions));
  EXPECT_THAT(Numbers(positions.Await(1)), ElementsAre(1));
  stage.arrived.Open();
  EXPECT_EQ(behind.Get(), 2) << "a read passed its own sender's call";
  EXPECT_THAT(Numbers(positions.Await(2)), ElementsAre(1, 2));
}

TEST_P(OverTcp, ReplicatedNameCannotBeWatched) {
  const auto demo = StartDemo("pool", true);
  Node client = Join();
  EXPECT_ERROR(kMisuse, "would hear only one",
               client.Watch(client.Lookup("pool"), "level", [](const Update&) {}));
}

TEST(Observers, TwoSettersLeaveThemOnTheLastValue) {
  const Ref object = Instance(FreshClass().Property<int>("level"));
  std::atomic<int> last = 0;
  std::jthread second;
  const Handle observer = Observe(object, "level", [&](const Value& value) {
    if (value == Value(1)) {
      second = std::jthread([&] { object.Set("level", 2); });
      EXPECT_TRUE(Eventually([&] { return object.Get<int>("level") == 2; }));
    }
    last = value.As<int>();
  });
  object.Set("level", 1);
  second.join();
  EXPECT_EQ(last, 2);
}

TEST_P(OverTcp, FirstEmitOnATopicThatIsLostLeavesAGap) {
  Ints updates;
  FaultyRelay relay(tcp_address_);
  NodeOptions options = Options();
  options.broker = relay.address();
  Node emitter = Node::Connect(options);
  Node subscriber = Join();
  const Handle watch = subscriber.WatchTopic<int>("lab.*", Into(updates));
  relay.Swallow(true);
  emitter.Emit("lab.door", 1);
  relay.CutAndMend();
  EXPECT_THAT(Numbers(updates.Await(1)), ::testing::Each(-1));
  EXPECT_EQ(updates.items().at(0).key, "lab.door");
}

}  // namespace
}  // namespace objwire::testing
