// Routes, queues and the membrane, in a simulated world and with no connection.
#include "objwire/client/calls/barrier.h"
#include "objwire/client/calls/builtins.h"
#include "objwire/client/calls/named_route.h"
#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/promise_route.h"
#include "objwire/tests/simulation/world/fake_connection.h"
#include "objwire/tests/support/errors.h"

namespace objwire::calls {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

// It keeps its calls, for the test to end.
class Recorder final : public Route {
 public:
  explicit Recorder(NodeContext& node) : node_(node) {}

  bool Start(CallPtr call, WhenFull /*when_full*/) override {
    calls.push_back(std::move(call));
    return true;
  }
  NodeContext& node() const override { return node_; }
  std::string Name() const override { return "recorder"; }
  std::size_t Load() const override { return calls.size(); }

  std::vector<std::string> Selectors() const {
    std::vector<std::string> names;
    names.reserve(calls.size());
    for (const CallPtr& call : calls) names.push_back(call->message().name());
    return names;
  }
  CallPtr Take(std::size_t index) {
    CallPtr call = calls.at(index);
    calls.erase(calls.begin() + static_cast<std::ptrdiff_t>(index));
    return call;
  }

  std::vector<CallPtr> calls;

 private:
  NodeContext& node_;
};

class FixedName final : public NameSource {
 public:
  explicit FixedName(Ref object) : object_(std::move(object)) {}
  void Resolve(const std::string& /*name*/, Clock::time_point /*deadline*/, Found found) override {
    found(object_);
  }
  Handle WhenPresent(const std::string& /*name*/, std::function<void()> notice) override {
    notice();
    return {};
  }

 private:
  const Ref object_;
};

class Routes : public ::testing::Test, protected simulation::LoneNode {
 protected:
  Routes() { InstallBuiltins(); }

  Ref NewRecorder() { return Route::MakeProxy<Recorder>("Recorder", *node); }

  // What a peer with these rights would be told for `Name`, if `target` let it through or not.
  template <SelectorLiteral Name>
  std::optional<Error> Refusal(const Ref& target, const access::Rights& rights) {
    const auto peer = std::make_shared<simulation::FakeConnection<>>("the peer");
    peer->SetPeer(PeerRole::kClient, rights);
    Dispatch(target, CallFrom<Name>(peer));
    world.Settle();
    return peer->errors.empty() ? std::nullopt : std::optional(peer->errors[0]);
  }

  const Ref first_ = NewRecorder();
  const Ref second_ = NewRecorder();
  Recorder& old_ = *first_.If<Recorder>();
  Recorder& new_ = *second_.If<Recorder>();
};

TEST_F(Routes, PromiseHoldsNewCallsUntilABarrierHasFollowedTheOldOnes) {
  const auto connection = std::make_shared<simulation::FakeConnection<>>("the peer");
  const Ref proxy = PromiseRoute::Make(*node);
  PromiseRoute& promise = *proxy.If<PromiseRoute>();
  proxy.SendOneway<"held">();
  promise.Bind(first_, *connection);
  proxy.SendOneway<"pipelined">();
  promise.Resolve(second_, nullptr);
  proxy.SendOneway<"later">();
  bool settled = false;
  promise.AfterBarrier([&] { settled = true; });

  EXPECT_THAT(old_.Selectors(), ElementsAre("held", "pipelined", "objwire.ping"));
  EXPECT_TRUE(IsReturningBarrier(*old_.calls[2]));
  EXPECT_TRUE(new_.calls.empty());
  EXPECT_FALSE(settled || promise.Current());
  old_.Take(2)->Answer({}, {});
  proxy.SendOneway<"last">();
  EXPECT_THAT(new_.Selectors(), ElementsAre("later", "last"));
  EXPECT_TRUE(settled);
  for (Recorder* recorder : {&old_, &new_}) recorder->calls.clear();
}

TEST_F(Routes, PromiseNeedsNoBarrierForAResultOverTheSameConnection) {
  const auto connection = std::make_shared<simulation::FakeConnection<>>("the peer");
  const Ref proxy = PromiseRoute::Make(*node);
  PromiseRoute& promise = *proxy.If<PromiseRoute>();
  promise.Bind(first_, *connection);
  const Future<void> pipelined = proxy.SendAsync<void, "pipelined">();
  promise.Resolve(second_, connection.get());
  EXPECT_THAT(old_.Selectors(), ElementsAre("pipelined"));
  EXPECT_EQ(promise.Current(), second_);
}

TEST_F(Routes, NameSendsRefusedCallsOnInTheirFirstOrderOnceABarrierIsBack) {
  const Ref name = NamedRoute::Make(*node, "name", std::make_shared<FixedName>(second_), first_);
  const std::array futures{name.SendAsync<void, "one">(), name.SendAsync<void, "two">()};
  old_.Take(1)->Reject(ObjectGone());
  const Future<void> third = name.SendAsync<void, "three">();
  world.Settle();
  EXPECT_THAT(old_.Selectors(), ElementsAre("one", "objwire.ping"));
  EXPECT_TRUE(new_.calls.empty());
  old_.Take(0)->Reject(ObjectGone());
  old_.Take(0)->Reject(ObjectGone());
  world.Settle();
  EXPECT_THAT(new_.Selectors(), ElementsAre("one", "two", "three"));
  new_.calls.clear();
}

TEST_F(Routes, NameDoesNotTryACallAgainOnceALaterOneHasMovedOn) {
  const Ref name = NamedRoute::Make(*node, "name", std::make_shared<FixedName>(second_), first_);
  Future<void> slow = name.SendAsync<void, "slow">();
  const Future<void> later = name.SendAsync<void, "later">();
  old_.Take(1)->Reject(ObjectGone());
  world.Settle();
  old_.Take(1)->Answer({}, {});
  world.Settle();
  old_.Take(0)->Reject(Error(Code::kPeerLost, "the owner has died", Ran::kMaybe));
  EXPECT_ERROR(kPeerLost, "the owner has died", slow.Get());
  EXPECT_THAT(new_.Selectors(), ElementsAre("later"));
  new_.calls.clear();
}

TEST_F(Routes, HeldCallEndsExactlyAtItsDeadline) {
  const Ref proxy = PromiseRoute::Make(*node);
  const Clock::time_point start = io::Now();
  Future<void> patient = proxy.With({.timeout = 1h})->SendAsync<void, "patient">();
  EXPECT_ERROR(kDeadline, "before the method started",
               proxy.With({.timeout = 3s})->Send<void, "brief">());
  EXPECT_EQ(io::Now() - start, 3s);
  proxy.If<PromiseRoute>()->Break(Error::Raised("no object"));
  EXPECT_ERROR(kRaised, "no object", patient.Get());
}

TEST_F(Routes, BlockedThreadTakesTheCallsOfEachOfItsChainsAndNoOthers) {
  struct : io::Task {
    Task* Run() override { return nullptr; }
  } task;
  CallingThread& thread = CallingThread::Current();
  {
    const ChainWait outer(*node, 1);
    const ChainWait inner(*node, 2);
    EXPECT_EQ(node->blocked_threads().Find(1).calling, &thread);
    EXPECT_EQ(node->blocked_threads().Find(3).calling, nullptr);
    EXPECT_FALSE(thread.Offer(3, &task));
  }
  EXPECT_FALSE(thread.Offer(1, &task));
}

TEST_F(Routes, QueueGrantsTurnsInOrderAndSkipsWithdrawnTickets) {
  struct Numbered final : Ticket {
    Numbered(int own, std::vector<int>& all) : number(own), granted(all) {}
    io::Task* Granted(const io::Scheduler* /*scheduler*/) override {
      granted.push_back(number);
      return nullptr;
    }
    int number;
    std::vector<int>& granted;
  };
  std::vector<int> granted;
  std::array tickets{Numbered(0, granted), Numbered(1, granted), Numbered(2, granted),
                     Numbered(3, granted)};
  const Ref object = Class::Root().Send<Ref, "new">();
  CallQueue& queue = CallQueue::Of(object);
  for (Numbered& ticket : tickets) EXPECT_EQ(queue.Enter(ticket), ticket.number == 0);
  EXPECT_TRUE(queue.Withdraw(tickets[2]));
  for (int turn = 0; turn < 3; ++turn) EXPECT_EQ(queue.Leave(nullptr), nullptr);
  EXPECT_THAT(granted, ElementsAre(1, 3));
  EXPECT_FALSE(queue.Withdraw(tickets[3]));
}

TEST_F(Routes, ConnectionHasNoRightsUntilItIsGivenSome) {
  const simulation::FakeConnection<> connection("the peer");
  EXPECT_EQ(connection.role(), PeerRole::kStranger);
  EXPECT_FALSE(connection.rights().AllowsAny(wire::Rights::LOOKUP));
  EXPECT_FALSE(RightsOfCaller().AllowsAny(wire::Rights::LOOKUP));
}

TEST_F(Routes, SelectorOfTheLibrarysThatDeclaresNoPermissionIsForNobody) {
  wire::Rights everything;
  everything.set_restricted(true);
  for (int action = 0; action < wire::Rights::Action_ARRAYSIZE; ++action) {
    wire::Rights::Grant& grant = *everything.add_grants();
    grant.set_action(static_cast<access::Action>(action));
    grant.set_name("**");
    grant.set_selector("*");
  }
  const access::Rights rights(everything);
  const Ref object = Define("Undeclared")
                         .Method("objwire.new", [] {})
                         .Method("ordinary", [] {})
                         .Register()
                         .Send<Ref, "new">();
  const Ref guarded = node->membrane().Grant(rights, "name", object);
  EXPECT_FALSE(Refusal<"ordinary">(guarded, rights));
  EXPECT_FALSE(Refusal<"objwire.describe">(guarded, rights));
  for (const Ref& target : {guarded, object})
    EXPECT_TRUE(
        testing::IsError(Refusal<"objwire.new">(target, rights).value(), Code::kDenied, ""));

  static const Permissions kNone;
  node->membrane().SetRoot(object, kNone);
  EXPECT_TRUE(testing::IsError(Refusal<"ordinary">(object, *access::Rights::OfBroker()).value(),
                               Code::kDenied, "no peer may send ordinary"));
}

TEST(Errors, CallThatAnotherOnesLossKeptFromRunningDoesNotSayThatItMayHaveRun) {
  const Error error =
      NotRunBecauseOf({Code::kPeerLost, "it ended; the method may have run", Ran::kMaybe});
  EXPECT_EQ(error.message(), "it ended");
  EXPECT_FALSE(error.may_have_run());
}

}  // namespace
}  // namespace objwire::calls
