// The contract that both registries keep, and then what only etcd's has to cope with.
#include <csignal>
#include <future>

#include "objwire/broker/cluster/etcd_registry.h"
#include "objwire/client/cli/authority.h"
#include "objwire/tests/support/etcd.h"
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using broker::Claimant;
using broker::EtcdSettings;
using broker::Json;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

std::uint64_t Of(std::uint64_t node, std::uint64_t connection = 0) {
  return broker::MakeClaim(node, connection);
}

// One broker's view, with each operation waited for.
struct View {
  View(std::uint64_t id, const std::optional<EtcdSettings>& etcd) {
    if (etcd) {
      registry =
          std::make_unique<broker::EtcdRegistry>(*etcd, id, broker::Member{}, [](const auto&) {});
    } else {
      registry = std::make_unique<broker::MemoryRegistry>(id);
    }
    registry->Start({[this](const std::string& name) { changed.Add(name); },
                     [this](const std::string& name, std::uint64_t) { lost.Add(name); }});
  }

  template <class T, class Start>
  static T Await(Start start) {
    const auto promise = std::make_shared<std::promise<T>>();
    start([promise](T result) { promise->set_value(std::move(result)); });
    return promise->get_future().get();
  }
  Result<void> Claim(const std::string& name, std::uint64_t claim, bool replica = false) const {
    return Await<Result<void>>([&](auto done) { registry->Claim(name, claim, replica, done); });
  }
  void Release(const std::string& name, std::uint64_t claim) const {
    Await<Result<void>>([&](auto done) { registry->Release(name, claim, done); }).value();
  }
  std::vector<Claimant> Read(const std::string& name) const {
    return Await<std::vector<Claimant>>([&](auto done) { registry->Read(name, done); });
  }
  std::vector<std::string> List() const {
    return Await<std::vector<std::string>>([&](auto done) { registry->List(done); });
  }

  Inbox<std::string> changed;
  Inbox<std::string> lost;
  std::unique_ptr<broker::Registry> registry;
};

EtcdSettings FreshPrefix(const Etcd& etcd = Etcd::Shared()) {
  return {.endpoints = {etcd.url()}, .prefix = "/" + std::to_string(io::RandomSecret()) + "/"};
}

Json Post(const EtcdSettings& settings, const std::string& path, const Json& request) {
  return broker::EtcdClient(settings, kPatience).Post(path, request, kPatience);
}

class Contract : public ::testing::TestWithParam<bool> {
 protected:
  View view_{1, GetParam() ? std::optional(FreshPrefix()) : std::nullopt};
};

INSTANTIATE_TEST_SUITE_P(In, Contract, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "Etcd" : "Memory"; });

TEST_P(Contract, ExclusiveNameHasOneClaimUntilThatIsReleased) {
  EXPECT_TRUE(view_.Claim("a", Of(7)).ok());
  EXPECT_TRUE(view_.Claim("a", Of(7)).ok());
  EXPECT_TRUE(Failed(view_.Claim("a", Of(8)), Code::kNameTaken, "is held by"));
  EXPECT_TRUE(Failed(view_.Claim("a", Of(8), true), Code::kNameTaken));
  view_.Release("a", Of(8));
  EXPECT_THAT(view_.Read("a"), ElementsAre(Claimant{1, Of(7), false}));
  view_.Release("a", Of(7));
  EXPECT_THAT(view_.Read("a"), IsEmpty());
  EXPECT_TRUE(view_.Claim("a", Of(8)).ok());
}

TEST_P(Contract, ClaimFromAnOlderConnectionLoses) {
  for (const bool replica : {false, true}) {
    const std::string name = replica ? "pool" : "a";
    EXPECT_TRUE(view_.Claim(name, Of(7, 1), replica).ok());
    EXPECT_TRUE(view_.Claim(name, Of(7, 2), replica).ok());
    EXPECT_TRUE(Failed(view_.Claim(name, Of(7, 1), replica), Code::kNameTaken));
    view_.Release(name, Of(7, 1));
    EXPECT_THAT(view_.Read(name), ElementsAre(Claimant{1, Of(7, 2), replica}));
  }
}

TEST_P(Contract, ReplicasShareANameAndKeepAnExclusiveClaimOut) {
  EXPECT_TRUE(view_.Claim("pool", Of(7), true).ok());
  EXPECT_TRUE(view_.Claim("pool", Of(8), true).ok());
  EXPECT_TRUE(Failed(view_.Claim("pool", Of(9)), Code::kNameTaken, "as a replica"));
  EXPECT_THAT(view_.Read("pool"),
              UnorderedElementsAre(Claimant{1, Of(7), true}, Claimant{1, Of(8), true}));
  view_.Release("pool", Of(7));
  EXPECT_THAT(view_.Read("pool"), ElementsAre(Claimant{1, Of(8), true}));
}

TEST_P(Contract, NamesThatStartAlikeAreApartAndListedOnce) {
  for (const char* name : {"a!", "a/b", "a.b", "\u00e4"})
    EXPECT_TRUE(view_.Claim(name, Of(7)).ok());
  for (const int claim : {7, 8}) EXPECT_TRUE(view_.Claim("a", Of(claim), true).ok());
  EXPECT_THAT(view_.List(), ElementsAre("a", "a!", "a.b", "a/b", "\u00e4"));
}

TEST_P(Contract, OperationsOnOneNameKeepTheirOrderAndAreAnnounced) {
  Inbox<bool> results;
  for (std::uint64_t claim = 1; claim <= 20; ++claim) {
    view_.registry->Claim("a", Of(claim), false,
                          [&](const Result<void>& one) { results.Add(one.ok()); });
    if (claim < 20) view_.registry->Release("a", Of(claim), [](const Result<void>&) {});
  }
  EXPECT_THAT(results.Await(20), ::testing::Each(true));
  EXPECT_TRUE(Eventually(
      [&] { return view_.registry->Claimants("a") == std::vector{Claimant{1, Of(20)}}; }));
  EXPECT_THAT(view_.changed.Await(1), Contains("a"));
}

TEST(Etcd, ClaimMovesWithItsNodeAndTheOldBrokerIsTold) {
  const EtcdSettings settings = FreshPrefix();
  const View first(1, settings);
  const View second(2, settings);
  ASSERT_TRUE(first.Claim("a", Of(7)).ok());
  EXPECT_TRUE(Failed(second.Claim("a", Of(8)), Code::kNameTaken));
  EXPECT_TRUE(second.Claim("a", Of(7)).ok());
  EXPECT_THAT(first.lost.Await(1), ElementsAre("a"));
  first.Release("a", Of(7));
  EXPECT_THAT(first.Read("a"), ElementsAre(Claimant{2, Of(7)}));
  EXPECT_THAT(View(3, FreshPrefix()).List(), IsEmpty());
}

TEST(Etcd, LostLeaseIsReplacedAndItsNamesClaimedAgain) {
  const EtcdSettings settings = FreshPrefix();
  const View view(1, settings);
  ASSERT_TRUE(view.Claim("a", Of(7)).ok());
  const auto lease = [&] {
    const Json entries =
        Post(settings, "/v3/kv/range", broker::PrefixRange(settings.prefix + "names/"));
    return entries.contains("kvs") ? entries["kvs"][0]["lease"] : Json();
  };
  const Json old = lease();
  Post(settings, "/v3/lease/revoke", {{"ID", old}});
  EXPECT_TRUE(Eventually([&] { return !lease().is_null(); }));
  EXPECT_NE(lease(), old);
  EXPECT_THAT(view.lost.items(), IsEmpty());
}

TEST(Etcd, LongListingsComeInPagesAndAWatchSurvivesCompaction) {
  const EtcdSettings settings = FreshPrefix();
  const View writer(1, settings);
  Inbox<bool> results;
  for (int n = 0; n < 2500; ++n) {
    writer.registry->Claim("n" + std::to_string(n), Of(7), false,
                           [&](const Result<void>& one) { results.Add(one.ok()); });
  }
  EXPECT_THAT(results.Await(2500), ::testing::Each(true));
  EXPECT_EQ(writer.List().size(), 2500U);

  // The mirror is held between its listing and its watch while the history goes.
  Latch listed;
  Latch compacted;
  broker::EtcdMirror mirror(settings);
  mirror.Start({[](const auto&) {}, [&] { listed.Open(), compacted.Wait(); }});
  ASSERT_TRUE(listed.Wait());
  writer.Release("n0", Of(7));
  ASSERT_TRUE(writer.Claim("o", Of(7)).ok());
  ASSERT_TRUE(writer.Claim("p", Of(7)).ok());
  Post(settings, "/v3/kv/compaction",
       {{"revision", Post(settings, "/v3/kv/range", {{"key", "AA=="}})["header"]["revision"]}});
  compacted.Open();
  const std::string names = settings.prefix + "names/";
  EXPECT_TRUE(Eventually([&] { return mirror.Range(names + "o", names + "q").size() == 2; }));
  EXPECT_EQ(mirror.Range(names + "n", names + "o").size(), 2499U);
}

TEST(Etcd, TlsPasswordsAndADeadEndpointFirst) {
  const TemporaryFolder folder;
  const std::string ca = cli::CreateAuthority(folder.Path());
  const Etcd etcd(cli::IssueCertificate(folder.Path(), "etcd", {"127.0.0.1"}), {"--bcrypt-cost=4"});
  EtcdSettings settings = FreshPrefix(etcd);
  settings.endpoints.insert(settings.endpoints.begin(),
                            "https://127.0.0.1:" + std::to_string(FreePort()));
  settings.ca_file = cli::CreateAuthority(folder.Path("other"));
  EXPECT_ERROR(kDenied, "SSL", View(1, settings));

  settings.ca_file = ca;
  Post(settings, "/v3/auth/user/add", {{"name", "root"}, {"password", "sesame"}});
  Post(settings, "/v3/auth/role/add", {{"name", "root"}});
  Post(settings, "/v3/auth/user/grant", {{"user", "root"}, {"role", "root"}});
  Post(settings, "/v3/auth/enable", Json::object());
  EXPECT_ERROR(kDenied, "user name is empty", View(1, settings));
  settings.user = "root";
  settings.password = "wrong";
  EXPECT_ERROR(kDenied, "authentication failed", View(1, settings));
  settings.password = "sesame";
  const View view(1, settings);
  EXPECT_TRUE(view.Claim("a", Of(7)).ok());
  EXPECT_THAT(view.changed.Await(1), Contains("a"));
}

TEST(Etcd, ClientCertificateIsShown) {
  std::signal(SIGPIPE, SIG_IGN);  // Only a client's own thread is spared it.
  const TemporaryFolder folder;
  const std::string ca = cli::CreateAuthority(folder.Path());
  const Etcd etcd(cli::IssueCertificate(folder.Path(), "etcd", {"127.0.0.1"}),
                  {"--client-cert-auth", "--trusted-ca-file=" + ca});
  EtcdSettings settings = FreshPrefix(etcd);
  settings.ca_file = ca;
  EXPECT_FALSE(Try([&] { broker::EtcdClient(settings, kPatience).List("/", {}); }).ok());
  settings.certificate_file = cli::IssueCertificate(folder.Path(), "broker", {});
  EXPECT_TRUE(View(1, settings).Claim("a", Of(7)).ok());
}

}  // namespace
}  // namespace objwire::testing
