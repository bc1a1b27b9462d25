// The forms of a call, and the ways in which one ends.
#include <cmath>
#include <csignal>
#include <future>

#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;

ON_EVERY_ROUTE(Calls);

Class Adder() {
  return FreshClass().Method("add:to:", [](int a, int b) { return a + b; });
}

Future<int> AddTwice(Ref adder) {
  Future<int> first = adder.SendAsync<int, "add:to:">(1, 2);
  const int sum = co_await first;
  Future<int> second = adder.SendAsync<int, "add:to:">(sum, 10);
  co_return co_await second;
}

TEST_P(Calls, EveryFormGivesTheSameAnswer) {
  Inbox<int> called_back;
  const Pair pair = Serve(Adder());
  EXPECT_EQ((pair.proxy.Send<int, "add:to:">(2, 3)), 5);
  EXPECT_EQ((pair.proxy.SendAsync<int, "add:to:">(2, 3).Get()), 5);
  EXPECT_EQ(pair.proxy.Perform("add:to:", {2, 3.0}), Value(5));
  EXPECT_EQ(AddTwice(pair.proxy).Get(), 13);
  pair.proxy.SendAsync<int, "add:to:">(2, 3).Then(
      [&](const Result<int>& sum) { called_back.Add(sum.value()); });
  EXPECT_THAT(called_back.Await(1), ElementsAre(5));
}

TEST_P(Calls, TakeTheRouteThatTheTestNames) {
  const Pair pair = Serve(Adder());
  EXPECT_EQ(pair.client.Stats().connections, direct() ? 2U : 1U);
  StopBroker();
  EXPECT_EQ((pair.proxy.TrySend<int, "add:to:">(2, 3).ok()), direct());
}

TEST_P(Calls, ProxyWorksOnlyThroughFailedLookupAndForwarding) {
  const Pair pair = Serve(Adder());
  int forwarded = 0;
  const Handle spy = Interpose(pair.proxy, "forwardInvocation:", When::kBefore,
                               [&forwarded](Invocation&) { ++forwarded; });
  EXPECT_EQ((pair.proxy.Send<int, "add:to:">(2, 3)), 5);
  EXPECT_EQ(forwarded, 1);
  EXPECT_FALSE(pair.proxy.GetClass().InstancesRespondTo("add:to:"));
}

TEST_P(Calls, ReplyAnswersLaterAndFreesTheObjectMeanwhile) {
  std::optional<Reply<std::string>> waiting;
  const Pair pair =
      Serve(FreshClass()
                .Method("take", [&](Reply<std::string> reply) { waiting = std::move(reply); })
                .Method("put:", [&](const std::string& text) { waiting.value().Send(text); })
                .Method("forget", [](Reply<int> /*reply*/) {}));
  Future<Value> taken = pair.proxy.PerformAsync("take", {});
  pair.proxy.Send<void, "put:">("hello");
  EXPECT_EQ(taken.Get(), Value("hello"));
  EXPECT_ERROR(kRaised, "dropped its Reply", pair.proxy.Send<int, "forget">());
}

TEST_P(Calls, RefusalsAreDistinctAndFailOnlyThatCall) {
  Pair pair = Serve(FreshClass()
                        .Method("half:", [](int n) { return n / 2; })
                        .Method("raise", [] { throw Error::Raised("broken", 42); })
                        .Method("deny", [] { throw Error(Code::kDenied, "not you"); })
                        .LocalMethod("own", [] {}));
  EXPECT_ERROR(kNoSuchName, "\"absent\"", pair.client.Lookup("absent"));
  EXPECT_ERROR(kNoSuchSelector, "exports no selector absent", pair.proxy.Send<void, "absent">());
  for (const char* hidden : {"own", "dealloc", "init", "description"})
    EXPECT_ERROR(kNoSuchSelector, hidden, pair.proxy.Perform(hidden, {}));
  EXPECT_ERROR(kDenied, "not you", pair.proxy.Send<void, "deny">());

  const Error wrong = pair.proxy.TrySend<int, "half:">("text").error();
  EXPECT_TRUE(
      IsError(wrong, Code::kBadArguments, "(int32) -> int32 but was sent as (string) -> int64"));
  EXPECT_FALSE(wrong.may_have_run());
  const Error raised = pair.proxy.TrySend<void, "raise">().error();
  EXPECT_TRUE(IsError(raised, Code::kRaised, " raise]: broken"));
  EXPECT_EQ(raised.application_code(), 42);
  EXPECT_TRUE(raised.may_have_run());
  EXPECT_EQ((pair.proxy.Send<int, "half:">(8)), 4);
}

TEST_P(Calls, FailureOfANestedCallIsNotMistakenForThisOnes) {
  const Pair inner = Serve(Adder());
  const Pair outer =
      Serve(FreshClass().Method("relay", [&] { inner.proxy.Send<void, "absent">(); }));
  const Error error = outer.proxy.TrySend<void, "relay">().error();
  EXPECT_TRUE(IsError(error, Code::kRaised, "exports no selector absent"));
  EXPECT_TRUE(error.may_have_run());
}

TEST_P(Calls, CallToAFrozenPeerEndsAtItsDeadline) {
  const auto demo = StartDemo();
  Node client = Join();
  const Ref proxy = client.Lookup("demo");
  EXPECT_EQ((proxy.With({.timeout = std::chrono::hours::max()})->Send<int, "count">()), 0);
  demo->Suspend();
  EXPECT_TRUE(Eventually([&] {
    const Error error = proxy.With({.timeout = 50ms})->TrySend<int, "count">().error();
    EXPECT_TRUE(IsError(error, Code::kDeadline, "[demo count]"));
    return error.may_have_run();  // Unless it was too slow even to leave.
  }));
}

TEST_P(Calls, DefaultDeadlineApplies) {
  NodeOptions impatient = Options();
  impatient.call_timeout = 100ms;
  const Pair pair = [&] {
    const CallScope set_up({.timeout = kPatience});
    return Serve(
        FreshClass().Method("hang", [](const std::stop_token& stop) { Latch().Wait(stop); }), {},
        impatient);
  }();
  EXPECT_ERROR(kDeadline, "", pair.proxy.Send<void, "hang">());
}

TEST_P(Calls, CalleeDyingFailsEveryWaitingCallerAtOnce) {
  const auto demo = StartDemo();
  Node client = Join();
  const Ref proxy = client.Lookup("demo");
  std::vector<Future<int>> sleeps(5);
  for (Future<int>& sleep : sleeps) sleep = proxy.SendAsync<int, "sleep:">(600'000);
  ASSERT_TRUE(proxy.RespondsTo("sleep:"));
  demo->Signal(SIGKILL);
  for (Future<int>& sleep : sleeps) {
    const Error error = sleep.TryGet().error();
    EXPECT_TRUE(IsError(error, Code::kPeerLost, "[demo sleep:]"));
    EXPECT_TRUE(error.may_have_run());
  }
}

TEST_P(Calls, CancelReachesTheMethodAndItsLateReplyIsFreed) {
  Latch started;
  Inbox<Weak> made;
  const Pair pair = Serve(FreshClass().Method("make", [&](const std::stop_token& stop) {
    started.Open();
    Latch().Wait(stop);
    Ref late = Instance(Class::Root());
    made.Add(late);
    return late;
  }));
  Future<Ref> future = pair.proxy.SendAsync<Ref, "make">();
  ASSERT_TRUE(started.Wait());
  future.Cancel();
  EXPECT_ERROR(kCancelled, "may have run", future.Get());
  const Weak late = made.Await(1).at(0);
  EXPECT_TRUE(Eventually([&] { return late.expired(); }));
  EXPECT_TRUE(pair.proxy.RespondsTo("make"));
}

TEST_P(Calls, CallerDyingCancelsItsCallButNotItsOnewayCalls) {
  Latch started;
  Inbox<std::string> log;
  NodeOptions abrupt = Options();
  abrupt.drain_timeout = 0s;
  Pair pair = Serve(FreshClass()
                        .Method("hang",
                                [&](const std::stop_token& stop) {
                                  started.Open();
                                  Latch().Wait(stop);
                                  log.Add(stop.stop_requested() ? "stopped" : "timed out");
                                })
                        .Method("note:", [&](const std::string& text) { log.Add(text); }),
                    {}, abrupt);
  Future<void> hanging = pair.proxy.SendAsync<void, "hang">();
  pair.proxy.SendOneway<"note:">("one-way");
  ASSERT_TRUE(started.Wait() && pair.proxy.RespondsTo("hang"));
  pair.client.Close();
  EXPECT_THAT(log.Await(2), ElementsAre("stopped", "one-way"));
  EXPECT_FALSE(hanging.TryGet().ok());
}

TEST_P(Calls, ExpiredQueuedCallNeverRuns) {
  Latch release;
  int runs = 0;
  const Pair pair = Serve(
      FreshClass().Method("block", [&] { release.Wait(); }).Method("run", [&] { return ++runs; }));
  Future<void> blocked = pair.proxy.SendAsync<void, "block">();
  EXPECT_ERROR(kDeadline, "", pair.proxy.With({.timeout = 30ms})->Send<int, "run">());
  const Error early = pair.proxy.With({.timeout = 0s})->TrySend<int, "run">().error();
  EXPECT_FALSE(early.may_have_run());
  ASSERT_TRUE(pair.proxy.RespondsTo("run"));  // So the server has read all that came before.
  ASSERT_TRUE(Eventually([&] { return pair.server.Stats().unanswered_received == 1; }));
  release.Open();
  EXPECT_EQ((pair.proxy.Send<int, "run">()), 1);
}

TEST_P(Calls, NestedCallsInheritDeadlineAndCancellation) {
  Latch started;
  Latch stopped;
  const Pair inner = Serve(FreshClass()
                               .Method("left", [] { return CallScope::Deadline() - Clock::now(); })
                               .Method("hang", [&](const std::stop_token& stop) {
                                 started.Open();
                                 if (!Latch().Wait(stop) && stop.stop_requested()) stopped.Open();
                               }));
  const Pair outer =
      Serve(FreshClass()
                .Method("left", [&] { return inner.proxy.Send<Clock::duration, "left">(); })
                .Method("hang", [&] { inner.proxy.Send<void, "hang">(); }));
  const auto left = outer.proxy.With({.timeout = 1h})->Send<Clock::duration, "left">();
  EXPECT_TRUE(left > 59min && left < 61min);

  std::stop_source stop;
  const std::jthread canceller([&] { started.Wait() && stop.request_stop(); });
  EXPECT_ERROR(kCancelled, "", outer.proxy.With({.stop = stop.get_token()})->Send<void, "hang">());
  EXPECT_TRUE(stopped.Wait());
}

TEST_P(Calls, NumbersRoundTripExactly) {
  const Pair pair = Serve(FreshClass()
                              .Method("echo:", [](Value value) { return value; })
                              .Method("real:", [](double real) { return real; }));
  for (const Value& value : Value::List{INT64_MIN, INT64_MAX, UINT64_MAX,
                                        (std::int64_t{1} << 53) + 1, 1, 1.0, -HUGE_VAL, 5e-324}) {
    EXPECT_EQ((pair.proxy.Send<Value, "echo:">(value)), value);
  }
  EXPECT_TRUE(std::isnan(pair.proxy.Send<double, "real:">(std::nan(""))));
  EXPECT_ERROR(kBadArguments, "9007199254740993 does not fit double",
               pair.proxy.Send<double, "real:">((std::int64_t{1} << 53) + 1));
  EXPECT_ERROR(kBadArguments, "does not fit", pair.proxy.Send<std::int64_t, "echo:">(UINT64_MAX));
}

TEST_P(Calls, BadTextIsRefusedOrEscapedAndTheLinkLives) {
  const Pair pair =
      Serve(FreshClass()
                .Method("text:",
                        [](const Bytes& bytes) { return std::string(bytes.begin(), bytes.end()); })
                .Method("size:", [](std::string_view text) { return text.size(); })
                .Method("raise", [] { throw std::runtime_error("bad \xff byte"); }));
  EXPECT_ERROR(kBadArguments, "not valid UTF-8", pair.proxy.Send<int, "size:">("\xff"));
  EXPECT_ERROR(kBadArguments, "the result", pair.proxy.Send<std::string, "text:">(Bytes{0xff}));
  EXPECT_ERROR(kRaised, "bad \\xff byte", pair.proxy.Send<void, "raise">());
  EXPECT_ERROR(kBadArguments, "does not fit string", pair.proxy.Send<int, "size:">(Bytes{'a'}));
  EXPECT_EQ((pair.proxy.Send<int, "size:">("é")), 2);
}

TEST_P(Calls, OversizeOrOverdeepMessagesFailOnlyThatCall) {
  NodeOptions small = Options();
  small.max_message_bytes = 1 << 20;
  const Pair pair =
      Serve(FreshClass()
                .Method("grow:by:",
                        [](const Bytes& bytes, int more) { return Bytes(bytes.size() + more); })
                .Method("echo:", [](Value value) { return value; }),
            small);
  const Error call = pair.proxy.TrySend<Bytes, "grow:by:">(Bytes(2 << 20), 0).error();
  EXPECT_TRUE(IsError(call, Code::kTooLarge, "limit of 1048576"));
  EXPECT_FALSE(call.may_have_run());
  EXPECT_ERROR(kTooLarge, "the result", pair.proxy.Send<Bytes, "grow:by:">(Bytes(), 2 << 20));
  Value deep;
  for (int level = 0; level < 200; ++level) deep = Value::List{deep};
  EXPECT_ERROR(kTooLarge, "nested", pair.proxy.Send<Value, "echo:">(deep));
  EXPECT_EQ((pair.proxy.Send<Bytes, "grow:by:">(Bytes(1'000'000), 1).size()), 1'000'001U);
}

TEST_P(Calls, MoreSelectorsThanAConnectionCanBindStillWork) {
  Builder<void> builder = FreshClass();
  for (int i = 0; i < 4200; ++i) builder.Method("many" + std::to_string(i), [i] { return i; });
  const Pair pair = Serve(builder);
  for (int i = 0; i < 4300; ++i)
    ASSERT_EQ(pair.proxy.Send(Message<int()>("many" + std::to_string(i % 4200))), i % 4200);
}

TEST_P(Calls, InterposersAndForwardingServeRemoteCalls) {
  const Ref helper = Instance(Adder());
  const Pair pair = Serve(FreshClass().Export("add:to:").Method("forwardingTargetForSelector:",
                                                                [&](Selector) { return helper; }));
  const Handle hook = Interpose(pair.object, "add:to:", When::kAfter, [](Invocation& call) {
    call.SetResult(call.result().As<int>() * 10);
  });
  EXPECT_EQ((pair.proxy.Send<int, "add:to:">(2, 3)), 50);
}

TEST(Nodes, TalkWithoutABrokerOverUnixAndTcp) {
  const TemporaryFolder folder;
  Node server =
      Node::Listen("unix://" + folder.Path("node") + ",tcp://127.0.0.1:0", {.token = "secret"});
  const Handle publication = server.Publish("adder", Instance(Adder()));
  for (const std::string& address : server.addresses()) {
    Node client = Node::Connect(
        {.broker = "unix://" + folder.Path("absent") + "," + address, .token = "secret"});
    EXPECT_THAT(client.Names(), ElementsAre("adder"));
    EXPECT_EQ((client.WaitFor("adder").Send<int, "add:to:">(2, 3)), 5);
  }
}

TEST(Nodes, UnsafeListenersAndWrongTokensAreRefused) {
  EXPECT_ERROR(kMisuse, "needs a token", Node::Listen("tcp://127.0.0.1:0"));
  EXPECT_ERROR(kMisuse, "must be unix", Node::Connect({.broker = "localhost:1"}));
  EXPECT_ERROR(kMisuse, "not on loopback", Node::Listen("tcp://0.0.0.0:0", {.token = "secret"}));
  const Node server = Node::Listen("tcp://127.0.0.1:0", {.token = "secret"});
  EXPECT_ERROR(kDenied, "token is needed", Node::Connect({.broker = server.addresses()[0]}));
  EXPECT_ERROR(kDenied, "token is wrong",
               Node::Connect({.broker = server.addresses()[0], .token = "secretsecret"}));
}

Future<void> SendThenHang(Ref object, std::optional<Timeout> timeout) {
  const CallScope own({.timeout = timeout});
  Future<void> first = object.SendAsync<void, "gate">();
  co_await first;
  Future<void> second = object.SendAsync<void, "hang">();
  co_await second;
}

TEST_P(Calls, CoroutineKeepsItsScopesToItselfAndCanBeCancelled) {
  Latch gate;
  const Pair pair =
      Serve(FreshClass()
                .Calls(Concurrency::kConcurrent)
                .Method("gate", [&gate] { gate.Wait(); })
                .Method("hang", [](const std::stop_token& stop) { Latch().Wait(stop); }));
  Future<void> with_own_timeout = SendThenHang(pair.proxy, 200ms);
  EXPECT_FALSE(CallScope::Active());
  Future<void> with_creators_timeout = [&] {
    const CallScope creator({.timeout = 200ms});
    return SendThenHang(pair.proxy, std::nullopt);
  }();
  Future<void> cancelled = SendThenHang(pair.proxy, std::nullopt);
  gate.Open();
  EXPECT_ERROR(kDeadline, "", with_own_timeout.Get());
  EXPECT_ERROR(kDeadline, "", with_creators_timeout.Get());
  cancelled.Cancel();
  EXPECT_ERROR(kCancelled, "", cancelled.Get());
  const CallScope impatient({.timeout = 20ms});
  EXPECT_ERROR(kDeadline, "", SendThenHang(pair.proxy, 1h).Get());
}

struct Across {
  int x = 0;
  int y = 0;
};
OBJWIRE_STRUCT(Across, x, y)
struct Down {
  int y = 0;
  int x = 0;
};
OBJWIRE_STRUCT(Down, y, x)
enum class OffFirst : std::uint8_t { kOff, kOn };
OBJWIRE_ENUM(OffFirst, kOff, kOn)
enum class OnFirst : std::uint8_t { kOn, kOff };
OBJWIRE_ENUM(OnFirst, kOn, kOff)

TEST_P(Calls, MembersInAnotherOrderGoByNameAndNulloptIsEmpty) {
  const Pair pair = Serve(
      FreshClass()
          .Method("shift:", [](Across point) { return Across{point.x + 10, point.y}; })
          .Method("isOn:", [](std::optional<OffFirst> mode) { return mode == OffFirst::kOn; }));
  EXPECT_EQ((pair.proxy.Send<Down, "shift:">(Down{.y = 1, .x = 2}).x), 12);
  EXPECT_TRUE((pair.proxy.Send<bool, "isOn:">(std::optional(OnFirst::kOn))));
  EXPECT_FALSE((pair.proxy.Send<bool, "isOn:">(std::nullopt)));
}

TEST_P(Calls, LargeMessagesKeepTheirPlaceAndContentAmongSmallOnes) {
  Inbox<std::size_t> sizes;
  const Pair pair = Serve(FreshClass().Method("echo:", [&sizes](Bytes bytes) {
    sizes.Add(bytes.size());
    return bytes;
  }));
  const std::vector<std::size_t> sent = {5 << 20, 1, (1 << 20) + 1, 2, (1 << 20) - 4, 3 << 20, 0};
  const auto pattern = [](std::size_t size) {
    Bytes bytes(size);
    for (std::size_t i = 0; i < size; i += 1021)
      bytes[i] = static_cast<std::uint8_t>(i / 1021 + size);
    return bytes;
  };
  std::vector<Future<Bytes>> answers;
  answers.reserve(sent.size());
  for (const std::size_t size : sent)
    answers.push_back(pair.proxy.SendAsync<Bytes, "echo:">(pattern(size)));
  for (std::size_t i = 0; i < sent.size(); ++i) EXPECT_TRUE(answers[i].Get() == pattern(sent[i]));
  EXPECT_EQ(sizes.items(), sent);
}

Future<void> TellCallerLater(Ref other, Reply<std::string> reply) {
  Future<void> pause = other.SendAsync<void, "gate">();
  co_await pause;
  reply.Send(Caller());
}

TEST_P(Calls, CallerIsTheSameAfterAnAwaitAndInACompletion) {
  Latch gate;
  const Pair other = Serve(FreshClass().Method("gate", [&gate] { gate.Wait(); }));
  const Pair pair = Serve(
      FreshClass()
          .Method("now", [] { return Caller(); })
          .Method("awaited",
                  [&other](Reply<std::string> reply) {
                    static_cast<void>(TellCallerLater(other.proxy, std::move(reply)));
                  })
          .Method("completed", [&other](Reply<std::string> reply) {
            other.proxy.SendAsync<void, "gate">().Then(
                [reply = std::move(reply)](const Result<void>&) mutable { reply.Send(Caller()); });
          }));
  std::array later{pair.proxy.SendAsync<std::string, "awaited">(),
                   pair.proxy.SendAsync<std::string, "completed">()};
  const auto caller = pair.proxy.Send<std::string, "now">();
  gate.Open();
  EXPECT_EQ(caller, "token:default");
  for (Future<std::string>& answer : later) EXPECT_EQ(answer.Get(), caller);
}

}  // namespace
}  // namespace objwire::testing
