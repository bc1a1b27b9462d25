// What a node does to the program that has it: closing, signals, and child processes.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

using ::testing::HasSubstr;

ON_EVERY_ROUTE(HostProcess);

TEST_P(HostProcess, CloseFinishesRunningCallsAndDeliversOnewayOnes) {
  Latch started;
  Latch release;
  std::atomic<int> notes = 0;
  NodeOptions patient = NextOptions();
  patient.drain_timeout = kPatience;
  Pair pair = Serve(FreshClass()
                        .Method("note:", [&notes](const Bytes&) { ++notes; })
                        .Method("slow", [&] { return started.Open(), release.Wait(); }),
                    patient);
  {
    Node leaving = Node::Connect(patient);
    const Ref proxy = leaving.Lookup(pair.object.GetClass().name());
    for (int i = 0; i < 1000; ++i) proxy.SendOneway<"note:">(Bytes(5000));
  }
  EXPECT_TRUE(Eventually([&] { return notes == 1000; }));

  Future<bool> running = pair.proxy.SendAsync<bool, "slow">();
  ASSERT_TRUE(started.Wait());
  const std::jthread closer([&] { pair.server.Close(); });
  EXPECT_TRUE(Eventually(
      [&] { return Failed(Try([&] { return pair.proxy.RespondsTo("slow"); }), Code::kGone); }));
  release.Open();
  EXPECT_TRUE(running.Get());
}

TEST_P(HostProcess, CloseStartsNoMethodAfterItsTimeout) {
  Latch started;
  std::atomic<int> runs = 0;
  NodeOptions brief = Options();
  brief.drain_timeout = 100ms;
  Pair pair = Serve(FreshClass()
                        .Method("queued", [&runs] { ++runs; })
                        .Method("hang",
                                [&started](const std::stop_token& stop) {
                                  started.Open();
                                  Latch().Wait(stop);
                                }),
                    brief);
  Future<void> hanging = pair.proxy.SendAsync<void, "hang">();
  for (int i = 0; i < 10; ++i) pair.proxy.SendOneway<"queued">();
  ASSERT_TRUE(started.Wait() && pair.proxy.RespondsTo("hang"));
  pair.server.Close();
  EXPECT_ERROR(kPeerLost, "", hanging.Get());
  const Handle after_the_queue = JoinQueue(pair.object);
  EXPECT_EQ(runs, 0);
}

TEST_P(HostProcess, WritingToAKilledPeerRaisesNoSignal) {
  std::signal(SIGPIPE, SIG_DFL);
  const auto demo = StartDemo();
  Node client = Join();
  const Ref counter = client.Lookup("demo").Send<Ref, "newCounter">();
  demo->Signal(SIGKILL);
  EXPECT_TRUE(Eventually(
      [&] { return Failed(Try([&] { counter.SendOneway<"increment">(); }), Code::kGone); }));
}

TEST_P(HostProcess, SpawnedChildrenInheritNoSockets) {
  const Pair pair = Serve(Pinger());
  // Through system(), which bypasses the fork handlers, so only close-on-exec protects them.
  const std::string listing = folder_.Path("descriptors");
  // NOLINTNEXTLINE(bugprone-command-processor): what its child inherits is under test.
  ASSERT_EQ(std::system(("ls -l /proc/self/fd/ </dev/null >" + listing + " 2>&1").c_str()), 0);
  EXPECT_THAT(Process({"cat", listing}).Wait().out,
              ::testing::AllOf(HasSubstr("/dev/null"), ::testing::Not(HasSubstr("socket:"))));
}

TEST_P(HostProcess, ChildOfAMethodHasTheSignalsOfAnyOtherChild) {
  const auto signals = [] { return Process({"grep", "^Sig[BI]", "/proc/self/status"}).Wait().out; };
  const std::string ordinary = signals();
  const Pair pair = Serve(FreshClass().Method("signals", signals));
  EXPECT_THAT(ordinary, HasSubstr("SigBlk"));
  EXPECT_EQ((pair.proxy.Send<std::string, "signals">()), ordinary);
}

TEST_P(HostProcess, ForkedChildGetsDeadNodesAndKeepsNoPortAlive) {
  Pair pair = Serve(Pinger());
  ASSERT_TRUE(Answers(pair.proxy));
  const pid_t child = fork();
  if (child == 0) {
    const bool dead = pair.proxy.TrySend<int, "ping">().error().code() == Code::kGone;
    pair.publication.Reset();
    pair.client.Close();
    raise(SIGSTOP);
    _exit(dead ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, WUNTRACED);
  EXPECT_TRUE(Answers(pair.proxy));
  StopBroker();
  StartBroker();
  kill(child, SIGCONT);
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(HostProcess, CloseWaitsForOneThatAMethodHasBegun) {
  Latch closing;
  std::atomic<bool> answered = false;
  std::atomic<Node*> server = nullptr;
  Pair pair = Serve(FreshClass().Method("quit", [&] {
    server.load()->Close();
    closing.Open();
    EXPECT_TRUE(Eventually([&] { return !Try([&] { server.load()->Names(); }).ok(); }));
    return answered = true;
  }));
  server = &pair.server;
  Future<bool> quit = pair.proxy.SendAsync<bool, "quit">();
  ASSERT_TRUE(closing.Wait());
  pair.server.Close();
  EXPECT_TRUE(answered);
  EXPECT_EQ(pair.server.Stats().connections, 0U);
  EXPECT_TRUE(quit.Get());
}

TEST(Connecting, CanBeCancelledWhileTheBrokerSaysNothing) {
  const RawSocket silent = RawSocket::Listen();
  const std::stop_source stop;
  auto connecting = std::async(std::launch::async, [&] {
    const CallScope scope({.timeout = kPatience, .stop = stop.get_token()});
    return Node::Connect({.broker = silent.address(), .connect_timeout = 1h});
  });
  const RawSocket accepted = silent.Accept();
  stop.request_stop();
  EXPECT_ERROR(kCancelled, "", connecting.get());
}

TEST(Connecting, GivesUpOnABrokerThatSaysNothing) {
  const RawSocket silent = RawSocket::Listen();
  Node lonely = Node::Connect({.broker = silent.address(), .connect_timeout = 50ms});
  EXPECT_TRUE(Eventually(
      [&] { return Failed(Try([&] { lonely.Lookup("demo"); }), Code::kDeadline, "no hello"); }));
  EXPECT_ERROR(kMisuse, "silence_timeout",
               Node::Connect({.broker = silent.address(), .silence_timeout = 0s}));
}

}  // namespace
}  // namespace objwire::testing
