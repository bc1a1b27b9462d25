// Streams: their order, their ends, and how they hold a writer back.
#include <csignal>
#include <numeric>

#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using ::testing::ElementsAre;

ON_EVERY_ROUTE(Streams);

Stream<int> Count(int last) {
  return MakeStream<int>([last](const StreamWriter<int>& out) {
    for (int n = 1; n <= last; ++n) out.Write(n);
  });
}

template <class T>
std::vector<T> All(const Stream<T>& stream) {
  std::vector<T> items;
  for (T& item : stream) items.push_back(std::move(item));
  return items;
}

std::vector<int> UpTo(int last) {
  std::vector<int> numbers(last);
  std::ranges::iota(numbers, 1);
  return numbers;
}

Builder<void>& AddCounter(Builder<void>&& builder) {
  return builder.Method("count:", &Count).Method("ping", [] { return 1; });
}

TEST(LocalStreams, NeedNoNode) {
  EXPECT_EQ(All(Count(100'000)), UpTo(100'000));
  EXPECT_TRUE(All(Stream<int>()).empty());
  std::optional<StreamWriter<std::string>> writer(std::in_place);
  const Stream<std::string> stream = writer->TakeStream();
  writer->Write("one");
  writer.reset();
  EXPECT_EQ(stream.Next(), "one");
  EXPECT_ERROR(kRaised, "dropped before it was closed", stream.Next());
}

TEST_P(Streams, ResultsArgumentsAndBothArriveWholeAndInOrder) {
  const Pair pair =
      Serve(AddCounter(FreshClass())
                .Method("all:", [](const Stream<int>& numbers) { return All(numbers); })
                .Method("pad:", [](const Stream<int>& sizes) {
                  return MakeStream<Bytes>([sizes](const StreamWriter<Bytes>& out) {
                    for (const int size : sizes)
                      out.Write(Bytes(size % 7 == 0 ? 30'000 * size : size, size));
                  });
                }));
  EXPECT_EQ(All(pair.proxy.Send<Stream<int>, "count:">(200'000)), UpTo(200'000));
  EXPECT_TRUE(All(pair.proxy.Send<Stream<int>, "count:">(0)).empty());
  EXPECT_EQ((pair.proxy.Send<std::vector<int>, "all:">(Count(100'000))), UpTo(100'000));
  EXPECT_TRUE((pair.proxy.Send<std::vector<int>, "all:">(Stream<int>()).empty()));
  int n = 0;
  for (const Bytes& padded : pair.proxy.Send<Stream<Bytes>, "pad:">(Count(60))) {
    ++n;
    ASSERT_TRUE(padded == Bytes(n % 7 == 0 ? 30'000 * n : n, n));
  }
  EXPECT_EQ(n, 60);
  // It comes home, and is read as Values.
  EXPECT_THAT(
      (pair.proxy.Send<std::vector<int>, "all:">(pair.proxy.Send<Stream<int>, "count:">(2))),
      ElementsAre(1, 2));
  EXPECT_THAT(All(pair.proxy.Perform("count:", {2}).As<Stream<Value>>()), ElementsAre(1, 2));
}

Future<int> Sum(Stream<int> numbers) {
  int sum = 0;
  while (const std::optional<int> n = co_await numbers.NextAsync()) sum += *n;
  co_return sum;
}

Future<void> WriteOnes(StreamWriter<int> out, int count) {
  for (int n = 0; n < count; ++n) co_await out.WriteAsync(1);
  out.Close();
}

TEST_P(Streams, CoroutinesAndCallbacksReadAndWrite) {
  const Pair pair = Serve(AddCounter(FreshClass()).Method("ones:", [](int count) {
    StreamWriter<int> writer;
    Stream<int> stream = writer.TakeStream();
    static_cast<void>(WriteOnes(writer, count));
    return stream;
  }));
  EXPECT_EQ(Sum(pair.proxy.Send<Stream<int>, "ones:">(100'000)).Get(), 100'000);
  Inbox<int> items;
  Inbox<bool> ends;
  const Handle reading = pair.proxy.Send<Stream<int>, "count:">(5000).ForEach(
      [&](int n) { items.Add(n); }, [&](const Result<void>& end) { ends.Add(end.ok()); });
  EXPECT_THAT(ends.Await(1), ElementsAre(true));
  EXPECT_EQ(items.items(), UpTo(5000));
}

TEST_P(Streams, WriterIsHeldBackAndHearsOfACancellation) {
  std::atomic<std::size_t> written = 0;
  std::atomic<bool> waiting = false;
  Inbox<Code> ends;
  const Pair pair = Serve(AddCounter(FreshClass()).Method("flood", [&] {
    return MakeStream<Bytes>([&](const StreamWriter<Bytes>& out) {
      ends.Add(Try([&] {
                 for (const Bytes chunk(1 << 20);; ++written) {
                   Pending<void> room = out.WriteAsync(chunk);
                   waiting = !room.ready();
                   room.Get();
                 }
               })
                   .error()
                   .code());
    });
  }));
  std::optional stream = pair.proxy.Send<Stream<Bytes>, "flood">();
  stream->Next();
  ASSERT_TRUE(Eventually([&] { return waiting && written >= 16; }));
  EXPECT_TRUE(Answers(pair.proxy));
  EXPECT_LE(written, 20U);
  stream->Cancel();
  EXPECT_ERROR(kCancelled, "cancelled", stream->Next());
  EXPECT_THAT(ends.Await(1), ElementsAre(Code::kCancelled));
  stream = pair.proxy.Send<Stream<Bytes>, "flood">();
  stream->Next();
  stream.reset();
  EXPECT_EQ(ends.Await(2).at(1), Code::kCancelled);
}

TEST_P(Streams, ReadersThatHaveStoppedLeaveTheConnectionToOthers) {
  const Pair pair = Serve(AddCounter(FreshClass()).Method("flood", [] {
    return MakeStream<Bytes>([](const StreamWriter<Bytes>& out) {
      for (const Bytes chunk(1 << 20);;) out.Write(chunk);
    });
  }));
  std::vector<Stream<Bytes>> stopped(12);
  for (Stream<Bytes>& stream : stopped) (stream = pair.proxy.Send<Stream<Bytes>, "flood">()).Next();
  EXPECT_EQ(All(pair.proxy.Send<Stream<int>, "count:">(50'000)), UpTo(50'000));
}

TEST_P(Streams, ErrorComesAfterTheItemsBeforeIt) {
  const Pair pair = Serve(AddCounter(FreshClass())
                              .Method("fail",
                                      [] {
                                        return MakeStream<int>([](const StreamWriter<int>& out) {
                                          out.Write(1);
                                          throw Error::Raised("the sensor is cold", 42);
                                        });
                                      })
                              .Method("huge", [] {
                                return MakeStream<Bytes>([](const StreamWriter<Bytes>& out) {
                                  for (const std::size_t size : {1, 65 << 20, 1})
                                    out.Write(Bytes(size));
                                });
                              }));
  const auto failing = pair.proxy.Send<Stream<int>, "fail">();
  EXPECT_EQ(failing.Next(), 1);
  EXPECT_ERROR(kRaised, "the sensor is cold", failing.Next());
  EXPECT_EQ(Try([&] { failing.Next(); }).error().application_code(), 42);
  const auto huge = pair.proxy.Send<Stream<Bytes>, "huge">();
  EXPECT_EQ(huge.Next(), Bytes(1));
  EXPECT_ERROR(kTooLarge, "past the limit", huge.Next());
  EXPECT_ERROR(kBadArguments, "the result: int32 does not fit string",
               pair.proxy.Send<Stream<std::string>, "count:">(1).Next());
  const auto narrow = pair.proxy.Send<Stream<std::int8_t>, "count:">(200);
  for (const int n : UpTo(127)) ASSERT_EQ(narrow.Next(), n);
  EXPECT_ERROR(kBadArguments, "128 does not fit int8", narrow.Next());
  EXPECT_ERROR(kBadArguments, "the stream of count: from", narrow.Next());
}

TEST_P(Streams, ReaderHearsThatItsWriterHasDied) {
  const auto demo = StartDemo();
  Node client = Join();
  const auto numbers = client.Lookup("demo").Send<Stream<std::int64_t>, "numbers:">(INT64_MAX);
  std::int64_t last = numbers.Next().value();
  demo->Signal(SIGKILL);
  // Items can pass the answer that opens the stream, so the loss may be told as that call's.
  EXPECT_ERROR(kPeerLost, "the stream of numbers:", [&] {
    for (const std::int64_t n : numbers) ASSERT_EQ(n, ++last);
  }());
}

TEST_P(Streams, MethodThatReadsOneLetsOtherCallsInAndOnlySilenceEndsItsCall) {
  Inbox<int> got;
  const Pair pair = Serve(AddCounter(FreshClass()).Method("take:", [&](const Stream<int>& numbers) {
    for (const int n : numbers) got.Add(n);
  }));
  constexpr auto kTimeout = 1s;
  StreamWriter<int> writer;
  const auto began = Clock::now();
  Future<void> taken =
      pair.proxy.With({.timeout = kTimeout})->SendAsync<void, "take:">(writer.TakeStream());
  for (std::size_t count = 1; Clock::now() - began < 1.3 * kTimeout; ++count) {
    writer.Write(1);
    got.Await(count);
    ASSERT_TRUE(Answers(pair.proxy));
  }
  EXPECT_FALSE(taken.ready());
  EXPECT_ERROR(kDeadline, "deadline", taken.Get());
  EXPECT_TRUE(Eventually([&] { return writer.stop_token().stop_requested(); }));
}

TEST_P(Streams, CallGoesOnWhileItsMethodWorksThroughOneBatch) {
  constexpr auto kTimeout = 1s;
  const Pair pair = Serve(FreshClass().Method("take:", [kTimeout](const Stream<int>& numbers) {
    // The work is what takes the time.
    for (int n = 0; n < 30 && numbers.Next(); ++n) std::this_thread::sleep_for(kTimeout / 20.0);
  }));
  StreamWriter<int> writer;
  for (const int n : UpTo(100)) writer.Write(n);
  EXPECT_TRUE(
      (pair.proxy.With({.timeout = kTimeout})->TrySend<void, "take:">(writer.TakeStream()).ok()));
}

TEST_P(Streams, WriterHearsThatItsCallHasEndedThoughItsFutureIsKept) {
  const Pair pair = Serve(FreshClass().Method("ignore:", [](const Stream<int>&) {}));
  std::array<StreamWriter<int>, 2> writers;
  const std::array futures{pair.proxy.SendAsync<void, "ignore:">(writers[0].TakeStream()),
                           pair.proxy.SendAsync<void, "misspelt:">(writers[1].TakeStream())};
  for (const StreamWriter<int>& writer : writers)
    EXPECT_TRUE(Eventually([&] { return writer.stop_token().stop_requested(); }));
}

TEST_P(Streams, ItemsMayBeFlagsOrSingleBytes) {
  const auto check = [this]<class T>(T one) {
    const auto make = [one] {
      return MakeStream<T>([one](const StreamWriter<T>& out) {
        for (const T item : {one, T(), one}) out.Write(item);
      });
    };
    const Pair pair = Serve(FreshClass().Method("items", make));
    for (const Stream<T>& stream : {make(), pair.proxy.template Send<Stream<T>, "items">()})
      EXPECT_THAT(All(stream), ElementsAre(one, T(), one));
  };
  check(true);
  check(std::uint8_t{200});
}

TEST_P(Streams, ReadGivesUpAfterASilence) {
  std::vector<StreamWriter<int>> writers;
  const Pair pair =
      Serve(FreshClass().Method("silent", [&] { return writers.emplace_back().TakeStream(); }));
  EXPECT_ERROR(kDeadline, "nothing came",
               pair.proxy.With({.timeout = 500ms})->Send<Stream<int>, "silent">().Next());
  const auto stream = pair.proxy.Send<Stream<int>, "silent">();
  stream.set_timeout(20ms);
  EXPECT_ERROR(kDeadline, "nothing came", stream.NextAsync().Get());
}

TEST_P(Streams, LastItemsOutliveTheirWritersNode) {
  StreamWriter<int> writer;
  Pair pair = Serve(FreshClass().Method("numbers", [&] { return writer.TakeStream(); }));
  const auto stream = pair.proxy.Send<Stream<int>, "numbers">();
  writer.Write(0);
  stream.Next();
  for (const int n : UpTo(50'000)) writer.Write(n);
  writer.Close();
  pair.server.Close();
  EXPECT_EQ(All(stream), UpTo(50'000));
}

}  // namespace
}  // namespace objwire::testing
