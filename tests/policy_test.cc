// Who a caller is, and what the policy lets it do, on the direct, relayed and clustered routes.
#include <list>

#include "objwire/client/access/user_names.h"
#include "objwire/client/cli/authority.h"
#include "objwire/client/io/environment.h"
#include "objwire/client/node/names.h"
#include "objwire/proto/frame.h"
#include "objwire/proto/signature.h"
#include "objwire/tests/support/etcd.h"
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using wire::Rights;

// The owner is at the first broker. Everyone else is at the last.
class Policy : public ::testing::TestWithParam<Route> {
 protected:
  Policy() {
    settings_.tokens = {
        {"owner", "owner-secret"}, {"alice", "alice-secret"}, {"bob", "bob-secret"}};
    settings_.node.token = "brokers-secret";
    settings_.policy = {Allow("token:owner", {Rights::PUBLISH}, "lab.**"),
                        Allow("token:alice", {Rights::LOOKUP, Rights::WATCH}, "lab.*"),
                        Allow("token:alice", {Rights::CALL}, "lab.scope", "read*"),
                        Allow("token:bob", {Rights::PUBLISH, Rights::LOOKUP, Rights::CALL}, "bob"),
                        Allow("token:alice", {Rights::LOOKUP, Rights::CALL}, "bob")};
    settings_.listen = {GetParam() == Route::kDirect ? "unix://" + folder_.Path("broker")
                                                     : "tcp://127.0.0.1:0"};
    if (GetParam() == Route::kAcrossBrokers) {
      settings_.etcd = {.endpoints = {Etcd::Shared().url()}, .prefix = folder_.Path()};
      brokers_.emplace_back(settings_);
    }
    brokers_.emplace_back(settings_);
    owner_.emplace(
        Node::Connect({.broker = brokers_.front().addresses()[0], .token = "owner-secret"}));
    scope_ = Instance(Scope());
    publication_ = owner_->Publish("lab.scope", scope_);
  }

  static Class Scope() {
    return FreshClass()
        .Method("readCaller", [] { return Caller(); })
        .Method("readChild", [](Self self) { return Instance(self.cls()); })
        .Method("readSame:", [](Self self, const Ref& other) { return self.ref() == other; })
        .Method("readInto:", [](Self self, const std::function<void(Ref)>& take) { take(self); })
        .Method("wipe", [] {})
        .Property<int>("reading")
        .Property<int>("secret");
  }

  Node As(const std::string& name) {
    return Node::Connect({.broker = brokers_.back().addresses()[0], .token = name + "-secret"});
  }
  void Reload() {
    for (broker::Broker& broker : brokers_) EXPECT_THAT(broker.Reload(settings_), ElementsAre());
  }

  TemporaryFolder folder_;
  broker::Settings settings_;
  std::list<broker::Broker> brokers_;
  std::optional<Node> owner_;
  Ref scope_;
  Handle publication_;
};

INSTANTIATE_TEST_SUITE_P(On, Policy,
                         ::testing::Values(Route::kDirect, Route::kRelayed, Route::kAcrossBrokers),
                         ::testing::PrintToStringParamName());

TEST_P(Policy, MethodSeesTheVerifiedCaller) {
  Node alice = As("alice");
  EXPECT_EQ((alice.Lookup("lab.scope").Send<std::string, "readCaller">()), "token:alice");
  EXPECT_EQ(alice.Stats().connections, GetParam() == Route::kDirect ? 2U : 1U);
  EXPECT_EQ((scope_.Send<std::string, "readCaller">()), "");
}

TEST_P(Policy, WhatIsNotGrantedIsDeniedByName) {
  Node alice = As("alice");
  Node bob = As("bob");
  const Ref scope = alice.Lookup("lab.scope");
  EXPECT_ERROR(kDenied,
               R"(token:alice the action "call" on the name "lab.scope" for the selector wipe)",
               scope.Send<void, "wipe">());
  EXPECT_FALSE((scope.TrySend<void, "wipe">().error().may_have_run()));
  EXPECT_ERROR(kDenied, R"("lookup" on the name "lab.scope")", bob.Lookup("lab.scope"));
  EXPECT_ERROR(kDenied, R"("lookup")", bob.WaitFor("lab.absent"));
  EXPECT_ERROR(kDenied, R"("publish")", alice.Publish("lab.mine", Instance(Scope())));
  EXPECT_ERROR(kDenied, R"("watch")", alice.WatchTopic("lab.**", [](const Update&) {}));
  EXPECT_ERROR(kDenied, R"("publish")",
               alice.BrokerRoot().Send<void, "emit:value:">("lab.door", 1));
  EXPECT_ERROR(kDenied, R"("administer")", alice.BrokerRoot().Send<Value, "peers">());
  EXPECT_ERROR(kDenied, "only a broker may send resolve:",
               alice.BrokerRoot().Send<Ref, "resolve:">("lab.scope"));
  EXPECT_ERROR(kDenied, "only a broker", alice.BrokerRoot().Send<void, "link:secret:">(1, "guess"));
  EXPECT_THAT(alice.Names(), ElementsAre("lab.scope"));
  EXPECT_THAT(bob.Names(), ElementsAre());

  EXPECT_EQ(scope.Get<int>("reading"), 0);
  EXPECT_ERROR(kDenied, "selector secret", scope.Get<int>("secret"));
  EXPECT_ERROR(kDenied, "selector setReading:", scope.Set("reading", 1));
}

TEST_P(Policy, GuestLearnsNobodysGrantsAndAdministersNothing) {
  Node alice = As("alice");
  const Ref broker = alice.BrokerRoot();
  const auto found = broker.Send<nodes::LookupResult, "lookup:">("lab.scope");
  const Result<wire::Rights> owners = broker.TrySend<wire::Rights, "rightsOf:">(found.owner);
  EXPECT_EQ(owners.ok(), GetParam() == Route::kDirect);
  EXPECT_TRUE(!owners.ok() || owners.value().grants().empty());
  EXPECT_ERROR(kDenied, "may publish", broker.Send<Value, "holders">());

  Inbox<Ref> gifts;
  const Handle watch = alice.WatchTopic(
      "lab.gift", [&](const Update& update) { gifts.Add(update.value->As<Ref>()); });
  owner_->Emit("lab.gift", scope_);
  for (const Ref& object : {broker, alice.Lookup("lab.scope"), gifts.Await(1).at(0)}) {
    EXPECT_ERROR(kDenied, "administer", Holders(object));
    EXPECT_ERROR(kDenied, "administer", Inject(object, "lookup:", {.message = "no"}));
    EXPECT_ERROR(kDenied, "administer", Trace(object, "lookup:", [](const Update&) {}));
    EXPECT_ERROR(kDenied, "administer", LoadMeter(object).Read());
  }
  gifts.items().at(0).Send<void, "wipe">();
}

TEST_P(Policy, EmitThatIsDeniedThrows) {
  Node alice = As("alice");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(kDenied, R"("publish" on the name "lab.door")", alice.Emit("lab.door", 1));
    owner_->Emit("lab.door", 1);
  }
}

TEST_P(Policy, WrongTokenIsRefusedOnEveryKindOfSocket) {
  EXPECT_ERROR(kDenied, "the token is wrong", As("mallory"));
}

TEST_P(Policy, GrantFollowsEveryObjectThatComesOfAName) {
  Node alice = As("alice");
  const Ref scope = alice.Lookup("lab.scope");
  const Ref child = scope.Send<Ref, "readChild">();
  EXPECT_EQ((child.Send<std::string, "readCaller">()), "token:alice");
  EXPECT_ERROR(kDenied, "wipe", child.Send<void, "wipe">());
  EXPECT_ERROR(kDenied, "wipe",
               scope.SendAsync<Ref, "readChild">().Pipeline().Send<void, "wipe">());
  Ref given;
  scope.Send<void, "readInto:">([&given](Ref object) { given = std::move(object); });
  EXPECT_ERROR(kDenied, "wipe", given.Send<void, "wipe">());
  EXPECT_TRUE((child.Send<bool, "readSame:">(child)));
}

TEST_P(Policy, HandingAReferenceOnDoesNotWashItClean) {
  Node alice = As("alice");
  Node bob = As("bob");
  const Handle publication =
      bob.Publish("bob", Instance(FreshClass()
                                      .Method("echo:", [](Ref object) { return object; })
                                      .Method("try:", [](const Ref& object) {
                                        return object.TrySend<void, "wipe">().ok();
                                      })));
  const Ref child = alice.Lookup("lab.scope").Send<Ref, "readChild">();
  const Ref accomplice = alice.Lookup("bob");
  EXPECT_FALSE((accomplice.Send<bool, "try:">(child)));
  EXPECT_ERROR(kDenied, "wipe", accomplice.Send<Ref, "echo:">(child).Send<void, "wipe">());
}

TEST_P(Policy, NeitherTheOwnersBrokerNorARootObjectWashesItClean) {
  Node alice = As("alice");
  Node bob = Node::Connect({.broker = brokers_.front().addresses()[0], .token = "bob-secret"});
  const Class cls =
      FreshClass()
          .Method("wipe:", [](const Ref& object) { return object.TrySend<void, "wipe">().ok(); })
          .Method("peers:", [](const Ref& root) { return root.TrySend<Value, "peers">().ok(); });
  const Handle publication = bob.Publish("bob", Instance(cls));
  const Ref accomplice = alice.Lookup("bob");
  const Ref scope = alice.Lookup("lab.scope");
  EXPECT_FALSE((accomplice.Send<bool, "wipe:">(scope)));
  EXPECT_FALSE((accomplice.Send<bool, "peers:">(alice.BrokerRoot())));
  if (GetParam() != Route::kDirect) {
    EXPECT_ERROR(
        kDenied, "watcher's own",
        alice.BrokerRoot().Send<Ref, "watchTopic:sink:resumed:">("lab.door", scope, false));
  }
}

TEST_P(Policy, ReloadWidensInPlaceAndNarrowsLiveReferencesAndWatches) {
  Node alice = As("alice");
  const Ref scope = alice.Lookup("lab.scope");
  const Ref child = scope.Send<Ref, "readChild">();
  Inbox<Update> updates;
  const Handle watch = alice.Watch(scope, "reading", [&](const Update& one) { updates.Add(one); });
  updates.Await(1);

  (*settings_.policy)[2] = Allow("token:al*", {Rights::CALL}, "lab.*", "*e*");
  Reload();
  EXPECT_TRUE(Eventually([&] { return child.TrySend<void, "wipe">().ok(); }));

  settings_.policy = {settings_.policy->front(), Allow("token:alice", {Rights::LOOKUP}, "lab.*")};
  Reload();
  EXPECT_TRUE(
      Eventually([&] { return Failed(scope.TrySend<void, "wipe">(), Code::kDenied, "wipe"); }));
  EXPECT_ERROR(kGone, "token:alice", child.Send<void, "wipe">());
  scope_.Set("reading", 7);
  EXPECT_TRUE(scope.RespondsTo("wipe"));
  EXPECT_TRUE(updates.Await(2).back().gap);
  EXPECT_FALSE(updates.items().back().value);
}

TEST_P(Policy, RevokingACredentialCutsItsLiveConnections) {
  Node alice = As("alice");
  const Ref child = alice.Lookup("lab.scope").Send<Ref, "readChild">();
  settings_.revoked = {"token:alice"};
  Reload();
  EXPECT_TRUE(Eventually([&] { return !child.TrySend<std::string, "readCaller">().ok(); }));
  EXPECT_TRUE(
      Eventually([&] { return Failed(Try([&] { alice.Names(); }), Code::kDenied, "revoked"); }));
}

TEST_P(Policy, RevocationReachesAnOwnerWhoseEveryWorkerIsBlocked) {
  Latch started;
  Latch release;
  std::atomic<int> runs = 0;
  Node owner = Node::Connect(
      {.broker = brokers_.front().addresses()[0], .token = "bob-secret", .max_threads = 1});
  const Handle publication = owner.Publish(
      "bob", Instance(FreshClass()
                          .Method("hang", [&] { return started.Open(), release.Wait(); })
                          .Method("run", [&runs] { ++runs; })
                          .Method("me", [](Self self) { return self.ref(); })));
  Node alice = As("alice");
  const Ref held = alice.Lookup("bob").Send<Ref, "me">();
  Node bob = As("bob");
  Future<bool> hanging = bob.Lookup("bob").SendAsync<bool, "hang">();
  ASSERT_TRUE(started.Wait());
  settings_.revoked = {"token:alice"};
  Reload();
  EXPECT_TRUE(Eventually([&] { return !Try([&] { return held.RespondsTo("run"); }).ok(); }));
  EXPECT_FALSE((held.TrySend<void, "run">().ok()));
  release.Open();
  EXPECT_TRUE(hanging.Get());
  EXPECT_EQ(runs, 0);
}

TEST_P(Policy, CallerThatAClientClaimsIsIgnored) {
  const RawSocket forger = RawSocket::Connect(brokers_.back().addresses()[0]);
  wire::Frame frame;
  const auto send = [&] { forger.Write(frame.SerializeAsString()); };
  const auto await = [&](const std::string& text) {
    std::string heard;
    for (std::string more = " "; !more.empty() && heard.find(text) == std::string::npos;
         heard += more)
      more = forger.ReadSome();
    return heard;
  };
  frame.mutable_hello()->set_version(proto::kVersion);
  frame.mutable_hello()->set_token("alice-secret");
  send();
  wire::Message& message = *frame.mutable_bind()->mutable_message();
  message.set_selector("lookup:");
  *message.mutable_signature() =
      proto::ToWire(internal::SignatureOf<nodes::LookupResult, std::string>());
  send();
  frame.mutable_bind()->set_number(1);
  message.set_selector("readCaller");
  *message.mutable_signature() = proto::ToWire(internal::SignatureOf<std::string>());
  send();
  frame.mutable_call()->set_timeout_ms(20'000);
  frame.mutable_call()->set_arguments("\x0a\x09lab.scope");
  frame.mutable_call()->set_promise(1);
  frame.mutable_call()->set_caller("token:owner");
  send();
  frame.mutable_call()->set_id(1);
  frame.mutable_call()->set_binding(1);
  frame.mutable_call()->set_target(1);
  frame.mutable_call()->set_promise(0);
  frame.mutable_call()->set_flags(wire::PIPELINED);
  frame.mutable_call()->clear_arguments();
  send();
  EXPECT_THAT(await("token:"), HasSubstr("token:alice"));
}

TEST(Identity, CertificatesAndUnixUsersAreNamedAndANewAuthorityCutsTheOld) {
  const TemporaryFolder folder;
  const std::string ca = cli::CreateAuthority(folder.Path("old"));
  broker::Settings settings{.listen = {"tls://127.0.0.1:0", "unix://" + folder.Path("broker")},
                            .node = {.ca_file = ca,
                                     .certificate_file = cli::IssueCertificate(
                                         folder.Path("old"), "broker", {"127.0.0.1"})}};
  broker::Broker broker(settings);
  const Handle publication =
      broker.node().Publish("who", Instance(FreshClass().Method("who", [] { return Caller(); })));
  Node carol =
      Node::Connect({.broker = broker.addresses()[0],
                     .ca_file = ca,
                     .certificate_file = cli::IssueCertificate(folder.Path("old"), "carol", {})});
  Node local = Node::Connect({.broker = broker.addresses()[1]});
  const Ref who = carol.Lookup("who");
  EXPECT_EQ((who.Send<std::string, "who">()), "cert:carol");
  EXPECT_EQ((local.Lookup("who").Send<std::string, "who">()) + "\n",
            "user:" + Process({"id", "-un"}).Wait().out);

  settings.node.ca_file = cli::CreateAuthority(folder.Path("new"));
  settings.node.certificate_file =
      cli::IssueCertificate(folder.Path("new"), "broker", {"127.0.0.1"});
  broker.Reload(settings);
  EXPECT_TRUE(Eventually([&] { return Failed(who.TrySend<std::string, "who">(), Code::kDenied); }));
  EXPECT_THAT(
      Node::Connect({.broker = broker.addresses()[0],
                     .ca_file = settings.node.ca_file,
                     .certificate_file = cli::IssueCertificate(folder.Path("new"), "dave", {})})
          .Names(),
      ElementsAre("who"));
}

TEST(Identity, SlowLookupOfAUserHoldsUpNoOtherAndIsMadeOnce) {
  Latch release;
  Inbox<std::string> names;
  std::atomic<int> lookups = 0;
  const auto scheduler = io::Environment::Current().MakeScheduler(1);
  scheduler->Start();
  access::UserNames users(*scheduler, [&](uid_t user) {
    ++lookups;
    return user == 1 && release.Wait() ? "slow" : "quick";
  });
  scheduler->RunOnIoThread([&] {
    for (const uid_t user : {1, 1, 2})
      users.Find(user, nullptr, [&](const Result<std::string>& name) { names.Add(name.value()); });
  });
  EXPECT_THAT(names.Await(1), ElementsAre("quick"));
  release.Open();
  EXPECT_THAT(names.Await(3), ElementsAre("quick", "slow", "slow"));
  EXPECT_EQ(lookups, 2);
  scheduler->Stop(kPatience);
}

TEST(Identity, AnotherUnixUserGetsInOnlyByATokenOrAGrant) {
  const access::Credentials stranger{.user = 54321,
                                     .user_name = access::UserNames::AskSystem(54321)};
  EXPECT_ERROR(kDenied, "another user", access::Gate({}, {}).Admit(stranger));
  const access::Gate gate({.policy = {{Allow("user:54321", {Rights::LOOKUP}, "a")}}}, {});
  EXPECT_EQ(gate.Admit(stranger)->identity(), "user:54321");
  EXPECT_ERROR(kDenied, "another user",
               gate.Admit({.user = 54322, .user_name = access::UserNames::AskSystem(54322)}));
}

}  // namespace
}  // namespace objwire::testing
