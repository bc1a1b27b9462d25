// What one peer can make a broker hold, and that only that peer suffers for it.
#include <list>

#include "objwire/proto/frame.h"
#include "objwire/proto/signature.h"
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::HasSubstr;

class Limits : public ::testing::Test {
 protected:
  void Start(NodeOptions options) {
    broker_.emplace(broker::Settings{.listen = {"tcp://127.0.0.1:0"},
                                     .node = std::move(options),
                                     .tokens = {{"hog", "hog"}, {"good", "good"}},
                                     .io_threads = 2});
  }
  std::string address() const { return broker_->addresses()[0]; }
  Node As(const std::string& token) { return Node::Connect({.broker = address(), .token = token}); }

  bool CutsSomeone() const {
    const ::testing::Matcher<std::string> some =
        ::testing::ContainsRegex(R"(closed_total\{code="overloaded"\} [1-9])");
    return Eventually([&] { return some.Matches(broker_->Metrics()); });
  }

  std::optional<broker::Broker> broker_;
};

TEST_F(Limits, ConnectionsNamesAndWatchesAreChargedToTheirPeerAndComeBack) {
  Start({.per_peer = {.connections = 2, .names = 1, .watches = 1}});
  const Ref object = Instance(FreshClass().Event("tick"));
  const auto ignore = [](const Update&) {};
  Node hog = As("hog");
  Node again = As("hog");
  Node good = As("good");
  EXPECT_ERROR(kOverloaded, "token:hog at 127.0.0.1 holds the limit of 2 connections", As("hog"));

  Handle name = hog.Publish("first", object);
  EXPECT_ERROR(kOverloaded, "limit of 1 names", again.Publish("second", object));
  const Handle others = good.Publish("second", object);
  name.Reset();
  name = again.Publish("third", object);

  Handle watch = hog.WatchTopic("topic", ignore);
  EXPECT_ERROR(kOverloaded, "limit of 1 watches", again.WatchTopic("topic", ignore));
  const Handle unharmed = good.WatchTopic("topic", ignore);
  watch.Reset();
  EXPECT_TRUE(
      Eventually([&] { return Try([&] { return again.WatchTopic("topic", ignore); }).ok(); }));
}

TEST_F(Limits, RelayedWatchesAreChargedToTheirCallerAtTheOwner) {
  Start({});
  Node owner = Node::Connect({.broker = address(), .token = "good", .per_peer = {.watches = 1}});
  const Handle publication = owner.Publish("source", Instance(FreshClass().Event("tick")));
  const auto watch = [](Node& node) {
    return node.Watch(node.Lookup("source"), "tick", [](const Update&) {});
  };
  Node hog = As("hog");
  Node good = As("good");
  const Handle first = watch(hog);
  EXPECT_ERROR(kOverloaded, "token:hog holds the limit of 1 watches", watch(hog));
  EXPECT_TRUE(Try([&] { return watch(good); }).ok());
}

TEST_F(Limits, PeerThatReadsNothingOnManyConnectionsIsTheOnlyOneCut) {
  constexpr std::size_t kLimit = std::size_t{8} << 20;
  Start({.per_peer = {.bytes = kLimit}});
  Node good = As("good");
  std::vector<Handle> names;
  const Ref object = Instance(Class::Root());
  names.reserve(100);
  for (int i = 0; i < 100; ++i)
    names.push_back(good.Publish(std::string(200, 'n') + std::to_string(i), object));

  wire::Frame frame;
  frame.mutable_bind()->mutable_message()->set_selector("names");
  *frame.mutable_bind()->mutable_message()->mutable_signature() =
      proto::ToWire(internal::SignatureOf<std::vector<std::string>>());
  std::string requests = Hello("hog") + frame.SerializeAsString();
  for (int id = 0; id < 600; ++id) {
    frame.mutable_call()->set_id(id);
    requests += frame.SerializeAsString();
  }
  std::list<RawSocket> hogs;
  for (int i = 0; i < 8; ++i) hogs.emplace_back(RawSocket::Connect(address())).Write(requests);

  EXPECT_TRUE(CutsSomeone());
  EXPECT_TRUE(Eventually([&] {
    const NodeStats stats = broker_->Stats();
    return stats.unanswered_received == 0 && stats.queued_bytes <= kLimit + (1 << 20);
  }));
  EXPECT_EQ(good.Names().size(), 100U);
  const auto peers = good.BrokerRoot().Send<Value, "peers">().As<Value::List>();
  EXPECT_EQ(std::ranges::count(peers, Value("token:good"),
                               [](const Value& peer) { return *peer.Find("identity"); }),
            1);
}

TEST_F(Limits, CallsThatWaitForAPeerAreChargedToIt) {
  Start({.per_peer = {.bytes = std::size_t{8} << 20}});

  Node hog = As("hog");
  Node good = As("good");
  std::vector<Ref> subscriptions(40);
  for (Ref& subscription : subscriptions) {
    subscription = hog.BrokerRoot().Send<Ref, "watchTopic:sink:resumed:">(
        "news",
        Instance(FreshClass().Method(
            "call", [](const Value&, const std::stop_token& stop) { Latch().Wait(stop); })),
        false);
  }
  good.Emit("news", Bytes(500'000));
  EXPECT_TRUE(Eventually(
      [&] { return Failed(subscriptions[0].TrySend<void, "objwire.ping">(), Code::kGone); }));
  EXPECT_TRUE(CutsSomeone());
  EXPECT_TRUE(good.Names().empty());
}

TEST_F(Limits, StrangersWhoNeverLogInMakeWay) {
  Start({.connect_timeout = 1h, .max_logins = 4});
  std::list<RawSocket> strangers;
  for (int i = 0; i < 5; ++i) strangers.emplace_back(RawSocket::Connect(address())).Write("\x0a");
  EXPECT_THAT(strangers.front().ReadToEnd(),
              HasSubstr("limit of 4 connections that have yet to log in"));
  EXPECT_TRUE(As("good").Names().empty());
}

TEST_F(Limits, StrangerWhoNeverLogsInRunsOutOfTime) {
  Start({.connect_timeout = 100ms});
  const RawSocket stranger = RawSocket::Connect(address());
  stranger.Write("\x0a\x20");
  EXPECT_THAT(stranger.ReadToEnd(), HasSubstr("no hello came within 100 ms"));
}

TEST_F(Limits, PartsPastTheMessageLimitEndTheConnection) {
  Start({.max_message_bytes = 1000});
  wire::Frame frame;
  frame.mutable_part()->set_data(std::string(600, 'x'));
  const RawSocket hog = RawSocket::Connect(address());
  hog.Write(Hello("hog") + frame.SerializeAsString() + frame.SerializeAsString());
  EXPECT_THAT(hog.ReadToEnd(), HasSubstr("longer than the limit of 1000"));
}

TEST_F(Limits, ClientsOnEveryIoThreadReachEachOther) {
  Start({});
  std::list<Node> nodes;
  std::vector<Handle> publications;
  publications.reserve(12);
  for (int n = 0; n < 12; ++n) {
    publications.push_back(
        nodes.emplace_back(As("good"))
            .Publish("n" + std::to_string(n),
                     Instance(FreshClass().Method("plus:", [n](int m) { return n + m; }))));
  }
  std::vector<std::jthread> callers;
  for (Node& node : nodes) {
    callers.emplace_back([&node] {
      for (int n = 0; n < 240; ++n)
        EXPECT_EQ((node.Lookup("n" + std::to_string(n % 12)).Send<int, "plus:">(n)), n % 12 + n);
    });
  }
}

}  // namespace
}  // namespace objwire::testing
