// Arrays and other large data between nodes.
#include <sys/mman.h>
#include <sys/wait.h>

#include <complex>
#include <csignal>
#include <numeric>
#include <random>

#include "objwire/client/session/block_sender.h"
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using Frame = Array<std::uint16_t>;

ON_EVERY_ROUTE(Arrays);

struct Shot {
  std::string name;
  Frame frame;
  std::optional<Bytes> thumbnail;
  std::vector<std::vector<float>> traces;
  bool operator==(const Shot&) const = default;
};
OBJWIRE_STRUCT(Shot, name, frame, thumbnail, traces)

template <class T>
Array<T> Counting(Extents shape, const Readers& readers = {}) {
  auto array = Array<T>::For(readers, std::move(shape));
  for (std::size_t n = 0; T& element : array.mutable_span()) element = static_cast<T>(n++ % 101);
  return array;
}

Frame Filled(const Readers& readers, std::uint16_t value) {
  Frame frame = Frame::For(readers, {256, 512});
  std::ranges::fill(frame.mutable_span(), value);
  return frame;
}

TEST_P(Arrays, EveryDtypeAndSizeComesBackAsItWent) {
  const Pair pair = Serve(FreshClass().Method("echo:", [](AnyArray array) { return array; }));
  const auto check = [&]<class... T>(T... /*types*/) {
    for (const Extents& shape : std::vector<Extents>{{}, {0, 3}, {7}, {3, 5, 2731}, {1, 300'001}}) {
      EXPECT_TRUE(
          ((pair.proxy.Send<Array<T>, "echo:">(Counting<T>(shape)) == Counting<T>(shape)) && ...));
    }
  };
  check(bool(), std::int8_t(), std::int16_t(), std::int32_t(), std::int64_t(), std::uint8_t(),
        std::uint16_t(), std::uint32_t(), std::uint64_t(), float(), double(), std::complex<float>(),
        std::complex<double>());
}

TEST_P(Arrays, TravelInStructsPropertiesUpdatesAndValuesAmongSmallCalls) {
  Inbox<Frame> updates;
  Pair pair = Serve(FreshClass()
                        .Method("shots:", [](std::vector<Shot> shots) { return shots; })
                        .Method("value:", [](Value value) { return value; })
                        .Property<Frame>("dark"));
  const Handle watch = pair.client.Watch<Frame>(
      pair.proxy, "dark", [&](const auto& update) { updates.Add(update.value.value()); });
  std::mt19937 random(1);
  const auto any_size = [&] { return std::size_t{random() % (random() % 3 == 0 ? 400'000 : 50)}; };
  std::vector<std::tuple<std::vector<Shot>, Future<std::vector<Shot>>, Future<Value>>> calls(12);
  for (auto& [shots, typed, boxed] : calls) {
    for (std::size_t left = random() % 4; left > 0; --left) {
      shots.push_back({"shot",
                       Counting<std::uint16_t>({any_size()}),
                       Bytes(any_size(), left),
                       {std::vector<float>(any_size() / 8, 0.5F), {}}});
    }
    typed = pair.proxy.SendAsync<std::vector<Shot>, "shots:">(shots);
    boxed = pair.proxy.SendAsync<Value, "value:">(shots);
  }
  for (auto& [shots, typed, boxed] : calls) {
    EXPECT_TRUE(typed.Get() == shots);
    EXPECT_TRUE(boxed.Get().As<std::vector<Shot>>() == shots);
  }
  const Frame dark = Counting<std::uint16_t>({1000, 1000});
  pair.proxy.Set("dark", dark);
  EXPECT_EQ(pair.proxy.Get<Frame>("dark"), dark);
  EXPECT_EQ(updates.Await(2).at(1), dark);
}

TEST_P(Arrays, ConvertToVectorsAndAWrongOneFailsItsCallAlone) {
  const Pair pair =
      Serve(FreshClass()
                .Method("sum:",
                        [](const std::vector<double>& all) {
                          return std::reduce(all.begin(), all.end());
                        })
                .Method("size:", [](const Array<double>& array) { return array.size(); })
                .Method("flags:", [](const Array<bool>& array) { return array.size(); }));
  const std::vector<double> halves(100'000, 0.5);
  EXPECT_EQ((pair.proxy.Send<double, "sum:">(Array<double>::Copy(halves))), 50'000);
  EXPECT_EQ((pair.proxy.Send<std::size_t, "size:">(halves)), halves.size());
  EXPECT_ERROR(kBadArguments, "ndarray<float32> does not fit ndarray<float64>",
               pair.proxy.Send<std::size_t, "size:">(Array<float>({3})));
  AnyArray flags(Dtype::kBool, {100'000});
  flags.mutable_bytes()[5] = 2;
  EXPECT_ERROR(kBadArguments, "not 0 or 1", pair.proxy.Send<std::size_t, "flags:">(flags));
  EXPECT_ERROR(kTooLarge, "as a stream",
               pair.proxy.Send<std::size_t, "size:">(Array<double>::For({}, {9'000'000})));
  EXPECT_ERROR(kTooLarge, "this host's memory",
               Array<double>::For(ReadersOf(pair.proxy), {std::size_t{1} << 44}));
  EXPECT_EQ((pair.proxy.Send<std::size_t, "size:">(Array<double>({2, 2}))), 4U);
}

TEST_P(Arrays, ChangeAfterTheSendDoesNotReachTheReceiver) {
  Latch changed;
  const Pair pair = Serve(FreshClass().Method("last:", [&](const Frame& frame) {
    changed.Wait();
    return frame[frame.size() - 1];
  }));
  Frame frame = Filled(ReadersOf(pair.proxy), 1);
  Future<int> last = pair.proxy.SendAsync<int, "last:">(frame);
  std::ranges::fill(frame.mutable_span(), 2);
  changed.Open();
  EXPECT_EQ(last.Get(), 1);
}

class OneHost : public Network {
 protected:
  // An object that keeps what it is given.
  Pair ServeKeeper(Inbox<Frame>& kept) {
    Pair pair = Serve(FreshClass()
                          .Method("keep:", [&kept](const Frame& frame) { kept.Add(frame); })
                          .Method("see:", [](const Frame& frame) {
                            return std::pair(frame.shared(),
                                             reinterpret_cast<std::uintptr_t>(frame.data()));
                          }));
    EXPECT_TRUE(Eventually([&] { return See(pair.proxy, Filled({}, 0)).first; }));
    return pair;
  }
  // Whether it arrives in shared memory, and at which address.
  static std::pair<bool, std::uintptr_t> See(const Ref& proxy, const Frame& frame) {
    return proxy.Send<std::pair<bool, std::uintptr_t>, "see:">(frame);
  }
  // A write through a stale pointer shows only if no copy was made.
  static bool IsSameMemory(const Frame& sent, const Frame& received) {
    const_cast<std::uint16_t&>(sent[0]) = received[0] + 1;
    return sent[0] == received[0];
  }
};
INSTANTIATE_TEST_SUITE_P(On, OneHost, ::testing::Values(Route::kSharedMemory),
                         ::testing::PrintToStringParamName());

TEST_P(OneHost, ArrayThatIsFilledInPlaceReachesEveryWatcherWithNoCopy) {
  std::array<Inbox<Frame>, 2> seen;
  Node camera = Node::Listen("unix://" + folder_.Path("camera"));
  const Ref object = Instance(FreshClass().Event<Frame>("frame"));
  const Handle publication = camera.Publish("camera", object);
  std::vector<Node> nodes;
  std::vector<Handle> watches;
  for (Inbox<Frame>& inbox : seen) {
    Node& node = nodes.emplace_back(Node::Connect({.broker = camera.addresses().front()}));
    watches.push_back(
        node.Watch<Frame>(node.Lookup("camera"), "frame",
                          [&inbox](const auto& update) { inbox.Add(update.value.value()); }));
  }
  Emit(object, "frame", Filled({}, 1));
  ASSERT_TRUE(Eventually([&] { return camera.Stats().shared_memory_connections == 2; }));
  const Frame frame = Filled(ReadersOf(object, "frame"), 2);
  Emit(object, "frame", frame);
  for (const Inbox<Frame>& inbox : seen) {
    const Frame received = inbox.Await(2).at(1);
    EXPECT_TRUE(IsSameMemory(frame, received));
    EXPECT_NE(mprotect(const_cast<std::uint16_t*>(received.data()), 4096, PROT_READ | PROT_WRITE),
              0)
        << "a reader could change what the others see";
  }
}

TEST_P(OneHost, PeerNeverSeesWhatIsSentToAnother) {
  Inbox<Frame> unused;
  const Pair spy = ServeKeeper(unused);
  const Pair other = ServeKeeper(unused);
  const auto* const mapping =
      std::bit_cast<const std::uint16_t*>(See(spy.proxy, Filled(ReadersOf(spy.proxy), 1)).second);
  for (int round = 0; round < 4; ++round) {
    EXPECT_TRUE(
        See(other.proxy, Filled(round % 2 == 0 ? ReadersOf(other.proxy) : Readers(), 2)).first);
    EXPECT_EQ(mapping[0], 1);
  }
  Inbox<Frame> kept;
  const Pair third = ServeKeeper(kept);
  const Frame for_spy = Filled(ReadersOf(spy.proxy), 3);
  third.proxy.Send<void, "keep:">(for_spy);
  EXPECT_FALSE(IsSameMemory(for_spy, kept.Await(1).at(0)));
}

TEST_P(OneHost, ReaderThatKeepsEverythingGetsCopiesAndOutlivesTheWriter) {
  constexpr std::uint16_t kFrames = 2 * session::BlockSender::kMostLoans;
  Inbox<Frame> kept;
  Pair pair = ServeKeeper(kept);
  for (std::uint16_t n = 0; n < kFrames; ++n)
    pair.proxy.Send<void, "keep:">(Filled(ReadersOf(pair.proxy), n));
  const Readers readers = ReadersOf(pair.proxy);
  pair.client.Close();
  Filled(readers, 999);
  const std::vector<Frame> frames = kept.Await(kFrames);
  for (std::uint16_t n = 0; n < kFrames; ++n) EXPECT_EQ(frames[n], Filled({}, n));
  EXPECT_LE(std::ranges::count_if(frames, &Frame::shared), session::BlockSender::kMostLoans);
  EXPECT_TRUE(frames.front().shared());
}

TEST_P(OneHost, ArrayThatAForkedChildHasIsNotWrittenAgain) {
  const auto demo = StartDemo();
  Node client = Join();
  const Ref proxy = client.Lookup("demo");
  const auto echo = [&](std::uint16_t value) {
    return proxy.Send<Frame, "echo:">(Filled({}, value));
  };
  ASSERT_TRUE(Eventually([&] { return echo(0).shared(); }));
  Frame held = echo(7);
  const pid_t child = fork();
  if (child == 0) {
    raise(SIGSTOP);
    _exit(held[0]);
  }
  int status = 0;
  waitpid(child, &status, WUNTRACED);
  held = {};
  for (int round = 0; round < 4; ++round) echo(8);
  kill(child, SIGCONT);
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

}  // namespace
}  // namespace objwire::testing
