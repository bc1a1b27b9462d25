// Brokers in processes of their own around a real etcd: crashes, splits and links. The suites that
// run on every route cover calls across two of them.
#include <csignal>
#include <future>

#include "objwire/tests/support/etcd.h"
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Cluster : public ::testing::Test {
 protected:
  struct Member {
    Member(const std::string& config, const std::string& etcd, const std::string& listen)
        : process({"broker/objwired", "--quiet", "--config", config, "--etcd", etcd, "--listen",
                   listen}),
          address(process.ReadAddress()) {}
    Process process;
    std::string address;
  };

  std::unique_ptr<Member> StartBroker(const std::string& etcd = "",
                                      const std::string& listen = "tcp://127.0.0.1:0") const {
    return std::make_unique<Member>(config_, etcd.empty() ? etcd_.url() : etcd, listen);
  }
  static Node Join(const std::string& addresses, Timeout silence = 10s) {
    return Node::Connect({.broker = addresses, .token = "secret", .silence_timeout = silence});
  }
  static Ref Answering(int number) {
    return Instance(FreshClass().Method("which", [number] { return number; }, {}, kIdempotent));
  }
  static int Which(const Ref& object) {
    const Result<int> number = object.TrySend<int, "which">();
    return number.ok() ? number.value() : -1;
  }
  static std::size_t Links(Node& node) {
    const Value status = node.BrokerRoot().Send<Value, "cluster">();
    return std::ranges::count(*status.Find("members")->If<Value::List>(), Value("up"),
                              [](const Value& member) { return *member.Find("link"); });
  }

  TemporaryFolder folder_;
  const std::string token_file_ = folder_.Write("token", "secret");
  const std::string config_ =
      folder_.Write("objwired.toml", "tokens.default = 'token'\nlimits.silence_timeout = '3s'");
  Etcd etcd_;
};

TEST_F(Cluster, NameIsFoundEverywhereOncePublishReturnsEvenBeforeBrokersLink) {
  const auto first = StartBroker();
  Node owner = Join(first->address);
  const Handle early = owner.Publish("early", Answering(1));
  const auto second = StartBroker();
  Node client = Join(second->address);
  EXPECT_EQ(Which(client.Lookup("early")), 1);
  auto awaited = std::async(std::launch::async, [&] { return client.WaitFor("n19"); });
  std::vector<Handle> publications;
  for (int n = 0; n < 20; ++n) {
    const std::string name = "n" + std::to_string(n);
    EXPECT_ERROR(kNoSuchName, name, client.Lookup(name));
    publications.push_back(owner.Publish(name, Answering(n)));
    EXPECT_EQ(Which(client.Lookup(name)), n);
    EXPECT_EQ(client.Names().size(), n + 2U);
  }
  EXPECT_EQ(Which(awaited.get()), 19);
}

TEST_F(Cluster, ThreeBrokersHaveOneLinkAPairAndDeliverEachTopicOnce) {
  const std::array brokers{StartBroker(), StartBroker(), StartBroker()};
  std::array nodes{Join(brokers[0]->address), Join(brokers[1]->address), Join(brokers[2]->address)};
  for (Node& node : nodes) {
    ASSERT_TRUE(Eventually([&] { return Links(node) == 2; }));
    EXPECT_EQ((node.BrokerRoot().Send<Value, "peers">().As<Value::List>().size()), 3U);
  }
  std::array<Inbox<int>, 3> heard;
  std::vector<Handle> watches;
  for (int n = 0; n < 3; ++n) {
    for (const char* pattern : {"news.*", "news.today"}) {
      watches.push_back(nodes[n].WatchTopic(pattern, [&heard, n](const Update& update) {
        if (update.value) heard[n].Add(update.value->As<int>());
      }));
    }
  }
  for (int n = 0; n < 3; ++n) nodes[n].Emit("news.today", n);
  for (const Inbox<int>& inbox : heard) inbox.Await(6);
  for (int n = 0; n < 3; ++n) nodes[n].Emit("news.today", 9);
  for (const Inbox<int>& inbox : heard)
    EXPECT_THAT(inbox.Await(12),
                ::testing::UnorderedElementsAre(0, 0, 1, 1, 2, 2, 9, 9, 9, 9, 9, 9));

  const Outcome shown = Process({"client/cli/objwire", "--broker", brokers[0]->address, "cluster"},
                                {"OBJWIRE_TOKEN=secret"})
                            .Wait();
  EXPECT_THAT(shown.out,
              ::testing::AllOf(HasSubstr("etcd: ok"), HasSubstr(brokers[2]->address + "\tup")));
}

TEST_F(Cluster, ClientsOfAKilledBrokerMoveAndTheirCallersHearAtOnce) {
  const auto doomed = StartBroker();
  const auto survivor = StartBroker();
  Latch started;
  Node owner = Join(doomed->address + "," + survivor->address);
  Node client = Join(survivor->address);
  const Handle publication =
      owner.Publish("moving", Instance(FreshClass()
                                           .Method("which", [] { return 1; })
                                           .Method("hang", [&](const std::stop_token& stop) {
                                             started.Open(), Latch().Wait(stop);
                                           })));
  const Ref proxy = client.Lookup("moving");
  Inbox<Update> updates;
  const Handle watch =
      client.WatchTopic("news", [&](const Update& update) { updates.Add(update); });
  Future<void> hanging = proxy.SendAsync<void, "hang">();
  ASSERT_TRUE(started.Wait());
  doomed->process.Signal(SIGKILL);
  EXPECT_ERROR(kPeerLost, "may have run", hanging.Get());
  EXPECT_TRUE(Eventually([&] { return Which(proxy) == 1; }));
  EXPECT_TRUE(updates.Await(1).at(0).gap);
}

TEST_F(Cluster, ClientsOfAFrozenBrokerMoveBeforeTheirNamesAreFree) {
  const auto frozen = StartBroker();
  const auto healthy = StartBroker();
  Node owner = Join(frozen->address + "," + healthy->address, 2s);
  Node standby = Join(healthy->address);
  const Handle publication = owner.Publish("moving", Answering(1));
  frozen->process.Suspend();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_ERROR(kNameTaken, "", standby.Publish("moving", Answering(2)));
    const Result<Ref> found = Try([&] { return standby.Lookup("moving"); });
    return found.ok() && Which(found.value()) == 1;
  }));
}

TEST_F(Cluster, NearReplicasArePreferredAndFarOnesTakeOver) {
  const auto here = StartBroker();
  const auto there = StartBroker();
  Node near = Join(here->address);
  Node far = Join(there->address);
  Node client = Join(here->address);
  const Handle far_publication = far.Publish("pool", Answering(2), Sharing::kReplica);
  const Ref pool = client.Lookup("pool");
  EXPECT_EQ(Which(pool), 2);
  Handle near_publication = near.Publish("pool", Answering(1), Sharing::kReplica);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Which(pool), 1);
  near_publication.Reset();
  EXPECT_EQ(Which(pool), 2);
}

TEST_F(Cluster, WithoutEtcdWhatIsKnownWorksAndNewClaimsAreRefused) {
  const auto first = StartBroker();
  const auto second = StartBroker();
  Node owner = Join(first->address);
  Node client = Join(second->address);
  const Handle publication = owner.Publish("kept", Answering(1));
  const Ref proxy = client.WaitFor("kept");  // It returns once the second broker's mirror has it.
  etcd_.Kill();
  EXPECT_ERROR(kUnreachable, "without a quorum of etcd", owner.Publish("new", Answering(2)));
  EXPECT_EQ(Which(proxy), 1);
  EXPECT_EQ(Which(Join(second->address).Lookup("kept")), 1);
  EXPECT_THAT(client.Names(), ElementsAre("kept"));
  etcd_.Restart();
  EXPECT_TRUE(
      Eventually([&] { return Try([&] { return owner.Publish("new", Answering(2)); }).ok(); }));
}

TEST_F(Cluster, AfterASplitAllAgreeOnOneOwnerAndTheLoserIsTold) {
  FaultyRelay split("tcp" + etcd_.url().substr(4));
  const auto cut_off = StartBroker("http" + split.address().substr(3));
  const auto majority = StartBroker();
  Node loser = Join(cut_off->address);
  Node winner = Join(majority->address);
  Node client = Join(cut_off->address);
  Inbox<std::string> lost;
  const Handle notice = loser.WhenNameLost([&lost](const std::string& name) { lost.Add(name); });
  const Ref twice_named = Answering(1);
  const Handle first = loser.Publish("prize", twice_named);
  const Handle kept = loser.Publish("other", twice_named);
  const Ref prize = client.Lookup("prize");

  split.Swallow(true);
  Handle second;
  ASSERT_TRUE(Eventually(
      [&] { return Try([&] { second = winner.Publish("prize", Answering(2)); }).ok(); }));
  EXPECT_EQ(Which(prize), 1);
  split.Swallow(false);
  EXPECT_THAT(lost.Await(1), ElementsAre("prize"));
  EXPECT_TRUE(Eventually([&] { return Which(prize) == 2; }));
  EXPECT_TRUE(Eventually([&] { return Try([&] { return winner.Lookup("other"); }).ok(); }));
  second.Reset();
  EXPECT_TRUE(Eventually([&] { return Which(prize) == 1; }));
}

TEST_F(Cluster, AllBrokersCrashAndOneReturnsAtAnAddressThatEtcdStillLists) {
  const std::string address = "tcp://127.0.0.1:" + std::to_string(FreePort());
  auto first = StartBroker("", address);
  auto second = StartBroker();
  Node owner = Join(second->address + "," + address);
  Node client = Join(address);
  const Handle publication = owner.Publish("kept", Answering(1));
  const Ref proxy = client.Lookup("kept");
  first.reset();
  second.reset();
  first = StartBroker("", address);
  EXPECT_TRUE(Eventually([&] { return Which(proxy) == 1; }));
  EXPECT_EQ(Links(client), 0U);
}

}  // namespace
}  // namespace objwire::testing
