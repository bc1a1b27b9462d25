// Events, watched properties and topics.
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;

ON_EVERY_ROUTE(Events);
ON_EVERY_ROUTE_TO_A_BROKER(Topics);

// Updates as text: "key=value", with "gap " in front after a gap.
class Recorder : public Inbox<std::string> {
 public:
  std::function<void(const Update&)> Callback() {
    return [this](const Update& update) {
      Add((update.gap ? "gap " : "") + update.key +
          (update.value ? "=" + ToString(*update.value) : ""));
    };
  }
};

Class Thermostat() { return FreshClass().Property<int>("target").Event<std::string>("alarm"); }

TEST_P(Events, PropertyWatchGivesTheCurrentValueThenEachChange) {
  Recorder remote;
  Recorder local;
  Pair pair = Serve(Thermostat());
  pair.object.Set("target", 18);
  Handle watch = pair.client.Watch(pair.proxy, "target", remote.Callback());
  const Handle own = pair.server.Watch(pair.object, "target", local.Callback());
  pair.proxy.Set("target", 19);
  pair.object.Set("target", 20);
  EXPECT_THAT(remote.Await(3), ElementsAre("target=18", "target=19", "target=20"));
  watch.Reset();
  pair.object.Set("target", 21);
  EXPECT_EQ(local.Await(4).back(), "target=21");
  EXPECT_EQ(remote.items().size(), 3U);
  EXPECT_ERROR(kNoSuchSelector, "no property or event",
               pair.client.Watch(pair.proxy, "absent", remote.Callback()));
}

TEST_P(Events, WatchResumesWithAGapAfterTheOwnerRestarts) {
  Recorder targets;
  Recorder alarms;
  const Class cls = Thermostat();
  Pair pair = Serve(cls);
  const Handle target_watch = pair.client.Watch(pair.proxy, "target", targets.Callback());
  const Handle alarm_watch = pair.client.Watch(pair.proxy, "alarm", alarms.Callback());
  targets.Await(1);
  pair.server.Close();
  ASSERT_TRUE(Eventually([&] { return pair.client.Names().empty(); }));
  Node successor = Join();
  const Ref object = Instance(cls);
  object.Set("target", 5);
  const Handle publication = successor.Publish(cls.name(), object);
  EXPECT_THAT(targets.Await(2), ElementsAre("target=0", "gap target=5"));
  alarms.Await(1);
  Emit(object, "alarm", "hot");
  EXPECT_THAT(alarms.Await(2), ElementsAre("gap alarm", "alarm=\"hot\""));
}

TEST_P(Events, WatchesOutlastTheBroker) {
  Recorder targets;
  Recorder topics;
  Pair pair = Serve(Thermostat(), Options(), Options());
  const Handle target_watch = pair.client.Watch(pair.proxy, "target", targets.Callback());
  const Handle topic_watch = pair.client.WatchTopic("lab.*", topics.Callback());
  targets.Await(1);
  StopBroker();
  pair.object.Set("target", 7);
  StartBroker();
  if (direct()) {
    EXPECT_THAT(targets.Await(2), ElementsAre("target=0", "target=7"));
  } else {
    EXPECT_THAT(targets.Await(3), ElementsAre("target=0", "gap target", "gap target=7"));
  }
  topics.Await(1);
  pair.client.Emit("lab.door", true);
  EXPECT_TRUE(Eventually([&] { return topics.Await(1).back() == "lab.door=true"; }));
  EXPECT_EQ(topics.Await(2).front(), "gap lab.*");
}

TEST_P(Events, WatchOnAPlainReferenceEndsWithAGap) {
  Recorder alarms;
  Pair pair = Serve(FreshClass().Method("child", [] { return Instance(Thermostat()); }));
  const Handle watch =
      pair.client.Watch(pair.proxy.Send<Ref, "child">(), "alarm", alarms.Callback());
  pair.server.Close();
  EXPECT_THAT(alarms.Await(1), ElementsAre("gap alarm"));
}

TEST_P(Topics, TopicPatternsMatchWholeParts) {
  std::array<Recorder, 3> seen;
  Node emitter = Join();
  Node listener = Join();
  const Handle exact = listener.WatchTopic("lab.a", seen[0].Callback());
  const Handle one = listener.WatchTopic("*.a", seen[1].Callback());
  const Handle rest = listener.WatchTopic("lab.**", seen[2].Callback());
  for (const char* topic : {"lab", "lab.a.b", "shop.a", "lab.ab", "lab.a"}) emitter.Emit(topic, 1);
  EXPECT_THAT(seen[0].Await(1), ElementsAre("lab.a=1"));
  EXPECT_THAT(seen[1].Await(2), ElementsAre("shop.a=1", "lab.a=1"));
  EXPECT_THAT(seen[2].Await(3), ElementsAre("lab.a.b=1", "lab.ab=1", "lab.a=1"));
  EXPECT_ERROR(kBadArguments, "no topic pattern", listener.WatchTopic("**.a", seen[0].Callback()));
  EXPECT_ERROR(kBadArguments, "no topic", emitter.Emit("lab.*"));
}

TEST_P(Topics, EmitterWhoseLinkBreaksLeavesAGap) {
  Recorder seen;
  FaultyRelay relay(tcp_address_);
  Node listener = Join();
  const Handle watch = listener.WatchTopic("news", seen.Callback());
  Node emitter = Node::Connect({.broker = relay.address(), .token = Options().token});
  emitter.Emit("news", 1);
  seen.Await(1);
  relay.Swallow(true);
  emitter.Emit("news", 2);
  ASSERT_TRUE(Eventually([&] { return emitter.Stats().queued_bytes == 0; }));
  relay.Cut();
  EXPECT_THAT(seen.Await(2), ElementsAre("news=1", "gap news"));
}

TEST_P(Events, SlowSubscriberNeverHoldsThePublisherAndIsToldWhatItMissed) {
  constexpr int kEvents = 200'000;
  Latch release;
  Latch finished;
  int next = 0;
  int gaps = 0;
  Pair pair = Serve(FreshClass().Event<int>("tick"));
  const Handle watch = pair.client.Watch(pair.proxy, "tick", [&](const Update& update) {
    if (next == 0) release.Wait();
    const int tick = update.value.value().As<int>();
    EXPECT_EQ(update.gap, tick != next);
    gaps += update.gap ? 1 : 0;
    next = tick + 1;
    if (next == kEvents) finished.Open();
  });
  for (int tick = 0; tick < kEvents; ++tick) Emit(pair.object, "tick", tick);
  release.Open();
  ASSERT_TRUE(finished.Wait());
  EXPECT_GE(gaps, 1);
}

TEST_P(Events, EventThatCannotBeSentBecomesAGap) {
  Recorder alarms;
  Pair pair = Serve(Thermostat());
  const Handle watch = pair.client.Watch(pair.proxy, "alarm", alarms.Callback());
  Emit(pair.object, "alarm", "\xff");
  EXPECT_THAT(alarms.Await(1), ElementsAre("gap alarm"));
}

TEST_P(Events, SubscribersThatNeverAnswerTieUpNoWorker) {
  NodeOptions one_worker = Options();
  one_worker.max_threads = 1;
  std::vector<Reply<void>> unanswered;
  const Ref sink =
      Instance(FreshClass().Method("call", [&unanswered](const Value&, Reply<void> reply) {
        unanswered.push_back(std::move(reply));
      }));
  const Pair pair =
      Serve(FreshClass().Event<Bytes>("blob").Method("ping", [] { return 1; }), one_worker);
  std::vector<Ref> subscriptions(24);
  for (Ref& subscription : subscriptions)
    subscription = pair.proxy.Send<Ref, "objwire.watch:sink:resumed:">("blob", sink, false);
  Emit(pair.object, "blob", Bytes(1 << 20));
  EXPECT_TRUE(Eventually([&] {
    const Handle queue = JoinQueue(sink);
    return unanswered.size() == subscriptions.size();
  }));
  EXPECT_EQ((pair.proxy.Send<int, "ping">()), 1);
  const Handle queue = JoinQueue(sink);
  for (Reply<void>& reply : unanswered) reply.Send();
}

struct Gains {
  int low = 0;
  int high = 0;
};
OBJWIRE_STRUCT(Gains, low, high)
struct RenamedGains {
  int bass = 0;
  int treble = 0;
};
OBJWIRE_STRUCT(RenamedGains, bass, treble)
enum class Speed : std::uint8_t { kSlow, kFast };
OBJWIRE_ENUM(Speed, kSlow, kFast)
enum class OtherSpeed : std::uint8_t { kCrawl, kRun };
OBJWIRE_ENUM(OtherSpeed, kCrawl, kRun)

TEST_P(Events, CallGivesTheSameResultWhetherOrNotItIsWatchedOrTraced) {
  const Pair pair = Serve(FreshClass()
                              .Property<std::int64_t>("delay_ms")
                              .Property<Gains>("gains")
                              .Property<Speed>("speed")
                              .Method("wait", [] { return 2s; }));
  const auto outcomes = [&pair] {
    std::vector<std::string> all;
    const auto note = [&all]<class T>(const Result<T>& result) {
      all.push_back(result.ok() ? "ok"
                                : result.error().message() +
                                      (result.error().may_have_run() ? " (ran)" : ""));
    };
    note(pair.proxy.TrySend<void, "setDelay_ms:">(2s));
    note(pair.proxy.TrySend<void, "setDelay_ms:">("text"));
    note(pair.proxy.TrySend<void, "setGains:">(RenamedGains{1, 2}));
    note(pair.proxy.TrySend<void, "setSpeed:">(OtherSpeed::kRun));
    note(pair.proxy.TrySend<std::int64_t, "wait">());
    for (const char* key : {"delay_ms", "gains", "speed"})
      all.push_back(ToString(pair.proxy.Get(key)));
    return all;
  };
  const std::vector<std::string> unobserved = outcomes();
  EXPECT_THAT(unobserved.at(0), ::testing::HasSubstr("the unit would be a guess"));

  Node observer = Join();
  const Ref observed = observer.Lookup(pair.object.GetClass().name());
  const auto ignore = [](const Update&) {};
  std::vector<Handle> watches;
  for (const char* key : {"delay_ms", "gains", "speed"})
    watches.push_back(observer.Watch(observed, key, ignore));
  const Ref trace = Trace(observed, "wait", ignore);
  EXPECT_EQ(outcomes(), unobserved);
}

struct Fragile {
  int Level() const { return level >= 0 ? level : throw std::runtime_error("cannot be read"); }
  void SetLevel(int wanted) { level = wanted; }

  int level = 0;
};

TEST_P(Events, PropertyThatCannotBeReadIsAGapForItsWatcherAndNoErrorForItsSetter) {
  static const Class kFragile =
      Define<Fragile>("Fragile").Property("level", &Fragile::Level, &Fragile::SetLevel);
  Recorder recorder;
  Pair pair = Serve(kFragile);
  const Handle watch = pair.client.Watch(pair.proxy, "level", recorder.Callback());
  pair.proxy.Set("level", -1);
  pair.proxy.Set("level", 1);
  EXPECT_THAT(recorder.Await(3), ElementsAre("level=0", "gap level", "level=1"));
}

TEST_P(Events, CallsThatACallbackMakesHaveTheDefaultDeadline) {
  Inbox<Clock::duration> left;
  Pair pair = Serve(FreshClass()
                        .Property<int>("target")
                        .Method("left", [] { return CallScope::Deadline() - Clock::now(); })
                        .Method("traced", [] {}));
  const auto call = [&](const Update&) { left.Add(pair.proxy.Send<Clock::duration, "left">()); };
  const Handle watch = pair.client.Watch(pair.proxy, "target", call);
  const Handle topic = pair.client.WatchTopic("topic", call);
  const Ref trace = Trace(pair.proxy, "traced", call);
  pair.client.Emit("topic");
  pair.proxy.Send<void, "traced">();
  EXPECT_THAT(left.Await(3), ::testing::Each(::testing::Lt(kPatience + 1s)));
}

}  // namespace
}  // namespace objwire::testing
