// Restarts, broken links, and the names and replicas that outlast them.

#include <csignal>
#include <future>
#include <numeric>

#include "objwire/client/calls/route.h"
#include "objwire/proto/frame.h"
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

ON_EVERY_ROUTE(Recovery);
ON_EVERY_ROUTE_TO_A_BROKER(Brokered);

TEST_P(Recovery, NamesAndProxiesComeBackAfterTheBrokerRestarts) {
  Pair pair = Serve(Pinger(), Options(), Options());
  StopBroker();
  ASSERT_TRUE(Eventually(
      [&] { return Failed(Try([&] { return pair.client.Names(); }), Code::kUnreachable); }));
  StartBroker();
  EXPECT_TRUE(Eventually([&] { return Answers(pair.proxy); }));
  EXPECT_TRUE(Join().WaitFor(pair.object.GetClass().name()));
}

TEST_P(Recovery, NodesWaitForABrokerThatStartsLate) {
  StopBroker();
  Node server = Join();
  Node client = Node::Connect(Options());
  EXPECT_ERROR(kUnreachable, "cannot reach", client.Lookup("late"));
  auto publication =
      std::async(std::launch::async, [&] { return server.Publish("late", Instance(Pinger())); });
  auto found = std::async(std::launch::async, [&] { return client.WaitFor("late"); });
  StartBroker();
  const Handle kept = publication.get();
  EXPECT_TRUE(Answers(found.get()));
  const CallScope brief({.timeout = 30ms});
  EXPECT_ERROR(kDeadline, "nothing is published", client.WaitFor("never"));
}

TEST_P(Recovery, SilentLinkIsNoticedAtBothEndsWhichFreeNamesAndReferences) {
  StopBroker();
  StartBroker(1s);
  NodeOptions touchy = Options();
  touchy.silence_timeout = 1s;
  const auto demo = StartDemo();
  Node client = Node::Connect(touchy);
  const Ref proxy = client.Lookup("demo");
  Ref lent = Instance(Class::Root());
  const Weak weak = lent;
  demo->Suspend();
  Future<Value> pending =
      proxy.SendAsync<Value, "echo:">(std::tuple(std::exchange(lent, nullptr), Bytes(1000 << 10)));
  EXPECT_ERROR(kPeerLost, "nothing came from the peer", pending.Get());
  EXPECT_TRUE(Eventually([&] { return weak.expired() && client.Names().empty(); }));
  demo->Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return proxy.TrySend<int, "pid">().ok(); }));
}

TEST_P(Recovery, ClientThatWasPausedTooLongRunsItsNextCallOnce) {
  MoveOnlyWhenBusy();
  StopBroker();
  StartBroker(1s);
  NodeOptions touchy = Options();
  touchy.silence_timeout = 1s;
  int runs = 0;
  Node server = Node::Connect(touchy);
  const Handle publication =
      server.Publish("counter", Instance(FreshClass().Method("ping", [&runs] { return ++runs; })));
  const auto connections = [&] {
    return server.Stats().connections + broker_.value().Stats().connections;
  };
  const std::size_t before = connections();
  Process client({"tests/paused", touchy.broker, ca_, "counter"},
                 {"OBJWIRE_TOKEN=" + touchy.token});
  client.ReadLine();
  ASSERT_TRUE(Eventually([&] { return connections() <= before; }));
  client.Signal(SIGCONT);
  EXPECT_EQ(client.Wait().status, 2);
}

TEST_P(Brokered, OwnerBehindAHalfOpenLinkTakesItsOwnNameBack) {
  FaultyRelay relay(tcp_address_);
  NodeOptions through_relay = Options();
  through_relay.broker = relay.address();
  through_relay.silence_timeout = through_relay.connect_timeout = 1s;
  const Pair pair = Serve(Pinger(), through_relay);
  relay.Swallow(true);
  EXPECT_ERROR(kPeerLost, "", pair.proxy.Send<int, "ping">());
  relay.Swallow(false);
  EXPECT_TRUE(Eventually([&] { return Answers(pair.proxy); }));
}

TEST_P(Brokered, OnlyIdempotentCallsAreRetriedAfterTheLinkDrops) {
  FaultyRelay relay(tcp_address_);
  NodeOptions through_relay = Options();
  through_relay.broker = relay.address();
  int runs = 0;
  const auto cut_once = [&] {
    if (++runs % 2 == 1) relay.Cut();
    return runs;
  };
  const Pair pair =
      Serve(FreshClass().Method("increment", cut_once).Method("read", cut_once, {}, kIdempotent),
            {}, through_relay);
  EXPECT_EQ((pair.proxy.Send<int, "read">()), 2);
  const Error error = pair.proxy.TrySend<int, "increment">().error();
  EXPECT_TRUE(IsError(error, Code::kPeerLost, "may have run"));
  EXPECT_TRUE(error.may_have_run());
  EXPECT_EQ((pair.proxy.Send<int, "increment">()), 4);
}

TEST_P(Recovery, CallsToANameThatChangesHandsRunOnceAndInOrder) {
  Inbox<int> ran;
  const Class cls = FreshClass().Method("note:", [&ran](int n) { ran.Add(n); });
  Pair pair = Serve(cls);
  Node successor = Join();
  pair.publication.Reset();
  const Handle publication = successor.Publish(cls.name(), Instance(cls));
  for (int n = 0; n < 500; ++n) pair.proxy.SendOneway<"note:">(n);
  std::vector<int> sent(500);
  std::iota(sent.begin(), sent.end(), 0);
  EXPECT_EQ(ran.Await(500), sent);
}

TEST_P(Recovery, NameHasOneOwnerAndBadNamesFailOnlyThatRequest) {
  Pair pair = Serve(Pinger());
  const std::string name(pair.object.GetClass().name());
  EXPECT_ERROR(kNameTaken, "is held by", pair.client.Publish(name, Instance(Pinger())));
  for (const std::string& bad :
       {std::string(), std::string(300, 'x'), std::string("a\nb"), std::string("a b")}) {
    EXPECT_ERROR(kBadArguments, "is no name", pair.client.Publish(bad, pair.object));
  }
  EXPECT_EQ(pair.server.Lookup(name), pair.object);
  pair.publication.Reset();
  EXPECT_ERROR(kNoSuchName, name, pair.client.Lookup(name));
  const Handle publication = pair.client.Publish(name, Instance(Pinger()));
  EXPECT_THAT(pair.server.Names(), ElementsAre(name));
}

TEST_P(Brokered, ReplicasTakeTurnsAndIdempotentCallsMoveWhenOneDies) {
  const auto first = StartDemo("pool", true);
  const auto second = StartDemo("pool", true);
  Node client = Join();
  const Ref pool = client.Lookup("pool");
  if (GetParam() != Route::kAcrossBrokers) {  // There the near one is preferred.
    EXPECT_NE((pool.Send<int, "pid">()), (pool.Send<int, "pid">()));
  }
  first->Suspend();
  std::vector<Future<int>> calls;
  ASSERT_TRUE(Eventually([&] {
    calls.push_back(pool.SendAsync<int, "pid">());
    return calls.size() > 1 && std::ranges::any_of(calls, &Future<int>::ready);
  }));
  first->Signal(SIGKILL);
  for (Future<int>& call : calls) EXPECT_EQ(call.Get(), second->id());
}

TEST_P(Recovery, JunkAndOversizeFramesCloseOnlyTheirOwnConnection) {
  const Pair pair = Serve(Pinger());
  const std::string hello = Hello(Options().token);
  wire::Frame frame;
  frame.mutable_hello()->set_version(99);
  const std::pair<std::string, const char*> cases[] = {
      {"GET / HTTP/1.1\r\n\r\n", "does not speak"},
      {"\x0a\xff\xff\x03", "longer than the limit of 4096"},
      {frame.SerializeAsString(), "versions 99 and 1"},
      {"\x0a\x03\x12\x01\xff", "token is not UTF-8"},
      {hello + hello, "second hello"},
      {hello + "\x22\xff\xff\xff\x7f", "longer than the limit"},
      {hello + "\x22\x01\xff", "malformed"},
      {hello + "\x22\x06\x90\x80\x80\x80\x40\x01", "malformed"},
      {hello + "\x22\x02\x18\x07", "not bound"},
      {hello + "\x2a\x02\x08\x07", "call that was not made"},
      {hello + "\x32\x04\x08\x07\x10\x01", "not given"}};
  for (const auto& [bytes, reason] : cases) {
    const RawSocket intruder = RawSocket::Connect(direct() ? unix_address_ : tcp_address_);
    intruder.Write(bytes);
    EXPECT_THAT(intruder.ReadToEnd(), HasSubstr(reason));
  }
  EXPECT_TRUE(Answers(pair.proxy));
}

TEST_P(Brokered, RestartingReplicasOneByOneFailsNoCall) {
  std::array replicas{StartDemo("pool", true), StartDemo("pool", true)};
  Node client = Join();
  const Ref pool = client.Lookup("pool");
  std::atomic<int> calls = 0;
  const std::jthread load([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++calls) {
      const Result<int> result = pool.TrySend<int, "increment">();
      ASSERT_TRUE(result.ok()) << result.error().message();
    }
  });
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(Eventually([&, before = calls.load()] { return calls > before; }));
    replicas[round % 2]->Signal(SIGTERM);
    EXPECT_EQ(replicas[round % 2]->Wait().status, 0);
    replicas[round % 2] = StartDemo("pool", true);
  }
}

TEST_P(Brokered, ProxyTakesCallsAgainAfterAFullWindowOfThemWasLost) {
  FaultyRelay relay(tcp_address_);
  NodeOptions through_relay = Options();
  through_relay.broker = relay.address();
  through_relay.connect_timeout = 1500ms;
  Latch release;
  Pair pair = Serve(FreshClass().Method("take:", [&](const Bytes&) { return release.Wait(); }), {},
                    through_relay);
  Future<bool> lost = pair.proxy.SendAsync<bool, "take:">(Bytes(calls::kWindowBytes));
  ASSERT_TRUE(Eventually([&] { return pair.server.Stats().unanswered_received == 1; }));
  relay.Swallow(true);
  relay.Cut();
  EXPECT_ERROR(kPeerLost, "may have run", lost.Get());
  relay.Swallow(false);
  release.Open();
  EXPECT_TRUE(
      Eventually([&] { return pair.proxy.SendAsync<bool, "take:">(Bytes()).TryGet().ok(); }));
}

struct Replica {
  int number = 0;
};

TEST_P(Brokered, NoPatternOfCallsStarvesAReplica) {
  [[maybe_unused]] static const Class kReplica =
      Define<Replica>("Replica").Property("number", &Replica::number);
  std::array owners{Node::Connect(Options()), Node::Connect(Options())};
  const std::array publications{owners[0].Publish("pool", New<Replica>(0), Sharing::kReplica),
                                owners[1].Publish("pool", New<Replica>(1), Sharing::kReplica)};
  Node client = Node::Connect(Options());
  const Ref pool = client.Lookup("pool");
  const std::array<std::function<void()>, 2> before_each = {[&] { Describe(pool); },
                                                            [&] { pool.Send<int, "number">(); }};
  for (const auto& other_call : before_each) {
    int second = 0;
    for (int run = 0; run < 100; ++run) {
      other_call();
      second += pool.Send<int, "number">();
    }
    EXPECT_TRUE(second > 10 && second < 90) << second;
  }
}

}  // namespace
}  // namespace objwire::testing
