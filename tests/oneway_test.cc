// A one-way call is delivered, or the program can see that it was not.
#include <csignal>

#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

ON_EVERY_ROUTE(Oneway);

using SlowLink = Network;
INSTANTIATE_TEST_SUITE_P(On, SlowLink, ::testing::Values(Route::kRelayed),
                         ::testing::PrintToStringParamName());

TEST_P(Oneway, CallsOfAProgramThatCallsExitAllRun) {
  std::atomic<int> runs = 0;
  const Pair pair = Serve(FreshClass().Method("increment", [&runs] { ++runs; }));
  const NodeOptions options = NextOptions();
  Process program({"tests/exits_early", std::string(pair.object.GetClass().name()), "3000"},
                  {"OBJWIRE_BROKER=" + options.broker, "OBJWIRE_TOKEN=" + options.token,
                   "OBJWIRE_CA=" + options.ca_file},
                  true);
  const Outcome outcome = program.Wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_TRUE(Eventually([&] { return runs == 3000; })) << runs;
}

TEST_P(Oneway, WhatTheMethodThrowsIsForFlushHoweverSoonItComesBack) {
  Pair pair = Serve(FreshClass().Method("jam", [] { throw std::runtime_error("jammed"); }));
  for (int round = 0; round < 200; ++round) {
    ASSERT_NO_THROW(pair.proxy.SendOneway<"jam">());
    static_cast<void>(pair.proxy.TrySend<void, "jam">());
    EXPECT_ERROR(kRaised, "jammed", pair.client.Flush());
  }
}

TEST_P(Oneway, ClosingBeforeTheyHaveRunIsNoFailure) {
  Latch release;
  std::atomic<int> runs = 0;
  Pair pair = Serve(FreshClass().Method("slow", [&] { release.Wait(), ++runs; }));
  const std::size_t alarms = CountLogged("one-way");
  for (int call = 0; call < 3; ++call) pair.proxy.SendOneway<"slow">();
  pair.client.Close();
  release.Open();
  EXPECT_TRUE(Eventually([&] { return runs == 3; }));
  EXPECT_EQ(CountLogged("one-way"), alarms);
}

TEST_P(Oneway, FlushWaitsForArrivalAloneAndThrowsEachFailureOnce) {
  Latch release;
  Pair pair = Serve(FreshClass().Method("slow", [&] { release.Wait(); }));
  pair.proxy.SendOneway<"slow">();
  pair.client.Flush();
  EXPECT_GE(pair.server.Stats().unanswered_received, 1U);
  release.Open();

  int thrown_at_once = 0;
  for (int call = 0; call < 50; ++call)
    thrown_at_once += Try([&] { pair.proxy.SendOneway<"absent">(); }).ok() ? 0 : 1;
  ASSERT_LT(thrown_at_once, 50);
  EXPECT_ERROR(kNoSuchSelector, "one-way call", pair.client.Flush());
  pair.client.Flush();
}

TEST_P(Oneway, FrozenReceiverFailsFlushAndHoldsCloseOnlyBriefly) {
  const auto demo = StartDemo();
  NodeOptions brief = NextOptions();
  brief.drain_timeout = 50ms;
  Node client = Node::Connect(brief);
  const Ref proxy = client.Lookup("demo");
  ASSERT_TRUE(proxy.RespondsTo("increment"));  // By now the connection is on its final route.
  demo->Suspend();
  proxy.SendOneway<"increment">();
  {
    const CallScope scope({.timeout = 50ms});
    EXPECT_ERROR(kDeadline, "one-way calls to demo had not all arrived", client.Flush());
  }
  client.Close();
  EXPECT_EQ(client.Stats().connections, 0U);
}

TEST_P(SlowLink, CloseWaitsPastDrainTimeoutWhileDataKeepsMoving) {
  std::atomic<std::size_t> received = 0;
  const Pair pair =
      Serve(FreshClass().Method("take:", [&](const Bytes& bytes) { received = bytes.size(); }));
  FaultyRelay link(tcp_address_);
  NodeOptions slow = Options();
  slow.broker = link.address();
  slow.drain_timeout = 500ms;
  Node client = Node::Connect(slow);
  const Ref proxy = client.Lookup(pair.object.GetClass().name());
  link.LimitRate(8'000'000);
  proxy.SendOneway<"take:">(Bytes(12'000'000));
  client.Close();
  EXPECT_TRUE(Eventually([&] { return received == 12'000'000; }));
}

}  // namespace
}  // namespace objwire::testing
