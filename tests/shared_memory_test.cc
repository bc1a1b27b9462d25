// The move into shared memory, and peers that misbehave there. The suites that run on every route
// cover its calls.
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "objwire/client/io/descriptor_passing.h"
#include "objwire/client/io/rings.h"
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using io::Rings;

class SharedMemory : public Network {
 protected:
  SharedMemory() { MoveOnlyWhenBusy(); }
};
INSTANTIATE_TEST_SUITE_P(On, SharedMemory, ::testing::Values(Route::kSharedMemory),
                         ::testing::PrintToStringParamName());

std::vector<char*> MappedRings() {
  std::vector<char*> starts;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* start = nullptr;
    if (line.find("memfd:objwire ") != std::string::npos && std::istringstream(line) >> start)
      starts.push_back(static_cast<char*>(start));
  }
  return starts;
}

TEST_P(SharedMemory, QuietConnectionHasNoRingsAndAnEndedOneGivesThemBack) {
  const auto demo = StartDemo();
  Node client = Join();
  const Ref counter = client.Lookup("demo").Send<Ref, "newCounter">();
  EXPECT_EQ((counter.Send<int, "increment">()), 1);
  EXPECT_TRUE(MappedRings().empty());
  ASSERT_TRUE(MoveToSharedMemory(client, counter));
  EXPECT_EQ(MappedRings().size(), 1U);

  Future<int> sleeping = client.Lookup("demo").SendAsync<int, "sleep:">(60'000);
  demo->Signal(SIGKILL);
  EXPECT_ERROR(kPeerLost, "may have run", sleeping.Get());
  EXPECT_TRUE(MappedRings().empty());
}

TEST_P(SharedMemory, CallsKeepTheirOrderAcrossTheMoveAndAFullRing) {
  Node server = Join();
  Node client = Join();
  int next = 0;
  const Handle publication = server.Publish(
      "ordered", Instance(FreshClass().Method("note:pad:", [&next](int n, Bytes pad) {
        EXPECT_EQ(n, next++);
        return pad;
      })));
  const Ref proxy = client.Lookup("ordered");
  std::mt19937 random(1);
  for (int n = 0, in_memory = 0; in_memory < 3;
       in_memory += static_cast<int>(client.Stats().shared_memory_connections)) {
    std::vector<std::pair<Future<Bytes>, Bytes>> calls(200);
    for (auto& [answer, pad] : calls) {
      pad = Bytes(random() % (random() % 8 == 0 ? 200'000 : 200), static_cast<std::uint8_t>(n));
      answer = proxy.SendAsync<Bytes, "note:pad:">(n++, pad);
    }
    for (auto& [answer, pad] : calls) ASSERT_TRUE(answer.Get() == pad);
  }
}

TEST_P(SharedMemory, MoveNeedsNoHeartbeatThoughResultsFillTheRingAtOnce) {
  const Class cls = FreshClass().Method("grow:", [](const Bytes&) { return Bytes(314'000); });
  Node server = Join();
  const Handle publication = server.Publish("growing", Instance(cls));
  for (int round = 0; round < 20; ++round) {
    Node client = Join();
    const Ref proxy = client.Lookup("growing");
    std::vector<Future<Bytes>> results(100);
    for (Future<Bytes>& result : results) result = proxy.SendAsync<Bytes, "grow:">(Bytes(272'000));
    for (Future<Bytes>& result : results) ASSERT_EQ(result.Get().size(), 314'000U);
  }
}

TEST_P(SharedMemory, StoppedPeerIsNoticedWhileItsRingIsFull) {
  const auto demo = StartDemo();
  NodeOptions touchy = Options();
  touchy.silence_timeout = 1s;
  Node client = Node::Connect(touchy);
  const Ref proxy = client.Lookup("demo");
  const Ref counter = proxy.Send<Ref, "newCounter">();
  ASSERT_TRUE(MoveToSharedMemory(client, counter));
  demo->Suspend();
  EXPECT_ERROR(kPeerLost, "nothing came",
               counter.Send<Value, "echo:">(Bytes(Rings::kRingBytes + 1)));
}

TEST_P(SharedMemory, ScribblingCostsOnlyThatConnection) {
  const auto demo = StartDemo();
  NodeOptions relayed = Options();
  relayed.direct = false;
  Node bystander = Node::Connect(relayed);
  const Ref unharmed = bystander.Lookup("demo").Send<Ref, "newCounter">();
  std::mt19937_64 random(1);
  for (int round = 1; round <= 8; ++round) {
    NodeOptions touchy = Options();
    touchy.silence_timeout = 1s;
    touchy.drain_timeout = 10ms;
    Node vandal = Node::Connect(touchy);
    const Ref counter = vandal.Lookup("demo").Send<Ref, "newCounter">();
    ASSERT_TRUE(MoveToSharedMemory(vandal, counter));
    // Through the kernel, as this process's own end may unmap it at any moment. Small numbers pass
    // for lengths, so the junk behind them is parsed too.
    std::vector<std::uint64_t> junk(Rings::kMemoryBytes / 8);
    for (std::uint64_t& word : junk) word = random() % (round % 2 == 0 ? 4000 : UINT64_MAX);
    const iovec from{junk.data(), Rings::kMemoryBytes};
    const iovec to{MappedRings().at(0), Rings::kMemoryBytes};
    if (process_vm_writev(getpid(), &from, 1, &to, 1, 0) < 0 && (errno == EPERM || errno == ENOSYS))
      GTEST_SKIP() << "process_vm_writev is not allowed here";
    EXPECT_TRUE(Eventually([&] { return !counter.TrySend<int, "count">().ok(); }));
    EXPECT_EQ((unharmed.Send<int, "increment">()), round);
  }
}

TEST_P(SharedMemory, SocketServesWhereThePeerCannotTakeTheMemory) {
  const auto demo = StartDemo();
  Node client = Join();
  const Ref counter = client.Lookup("demo").Send<Ref, "newCounter">();
  const rlimit none{3, 3};
  ASSERT_EQ(prlimit(demo->id(), RLIMIT_NOFILE, &none, nullptr), 0);
  int count = 0;
  ASSERT_TRUE(Eventually([&] {
    for (int i = 0; i < 100; ++i, ++count) counter.SendOneway<"increment">();
    // Long answers, so that even a slow build is busy.
    for (int i = 0; i < 30; ++i)
      EXPECT_ERROR(kNoSuchSelector, "", counter.Get(std::string(1000, 'x')));
    return !MappedRings().empty();
  }));
  EXPECT_EQ((counter.Send<int, "count">()), count);
  EXPECT_EQ((counter.Send<int, "increment">()), count + 1);
  EXPECT_EQ(client.Stats().shared_memory_connections, 0U);
}

// Lowers a limit of this process while it lives.
Handle Lower(int resource, rlim_t limit) {
  rlimit before{};
  getrlimit(resource, &before);
  const rlimit lowered{limit, before.rlim_max};
  EXPECT_EQ(setrlimit(resource, &lowered), 0);
  return Handle([=] { setrlimit(resource, &before); });
}

// Calls so much that the connection would have moved many times over.
void ExpectBusyOnItsSocket(const Node& client, const Ref& counter) {
  for (int count = 1; count <= 2000; ++count) {
    EXPECT_ERROR(kNoSuchSelector, "", counter.Get(std::string(1000, 'x')));
    ASSERT_EQ((counter.Send<int, "increment">()), count);
  }
  EXPECT_EQ(client.Stats().shared_memory_connections, 0U);
}

TEST_P(SharedMemory, SocketServesUnderALimitOnTheSizeOfFiles) {
  const Handle limit = Lower(RLIMIT_FSIZE, 100'000);
  const auto demo = StartDemo();
  Node client = Join();
  ExpectBusyOnItsSocket(client, client.Lookup("demo").Send<Ref, "newCounter">());
}

TEST_P(SharedMemory, SocketServesWhileTheUserHasTooManyDescriptorsInFlight) {
  const auto demo = StartDemo();
  const std::jthread unprivileged([&] {
    // Root has no such limit. Capabilities are each thread's own, and the node's threads inherit.
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    Node client = Join();
    const Ref counter = client.Lookup("demo").Send<Ref, "newCounter">();

    const Handle limit = Lower(RLIMIT_NOFILE, 100);
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()), 0);
    const std::array unread{io::Descriptor(ends[0]), io::Descriptor(ends[1])};
    io::DescriptorPassing passing;
    while (passing.Queue(io::Descriptor(eventfd(0, EFD_CLOEXEC)), io::IfRefused::kFail) &&
           passing.Send(ends[0], std::array<std::string_view, 1>{"x"}) > 0) {
    }
    ASSERT_EQ(errno, ETOOMANYREFS);
    ExpectBusyOnItsSocket(client, counter);
  });
}

TEST(Rings, MemoryThatCouldShrinkIsRefused) {
  const io::Descriptor unsealed(memfd_create("other", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(unsealed.get(), Rings::kMemoryBytes), 0);
  EXPECT_EQ(Rings::Attach(unsealed), nullptr);
  io::Descriptor sealed;
  ASSERT_NE(Rings::Create(sealed), nullptr);
  EXPECT_NE(Rings::Attach(sealed), nullptr);
  EXPECT_NE(ftruncate(sealed.get(), 0), 0);
}

}  // namespace
}  // namespace objwire::testing
