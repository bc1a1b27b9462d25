#include <map>
#include <thread>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

struct Pt {
  double x, y;
};
OBJWIRE_STRUCT(Pt, x, y)
struct S {
  char c;
  double d;
  int i;
};
OBJWIRE_STRUCT(S, c, d, i)
struct Node {
  std::vector<Node> children;
  int n = 0;
};
OBJWIRE_STRUCT(Node, children, n)
enum class Mode : std::uint8_t { kOff, kOn };
OBJWIRE_ENUM(Mode, kOff, kOn)

template <class... T>
std::string Encodings() {
  return (Encoding(TypeOf<T>()) + ...);
}

TEST(Encodings, ScalarsHaveObjectiveCsLetters) {
  EXPECT_EQ((Encodings<signed char, short, int, long long, long>()), "csiqq");
  EXPECT_EQ((Encodings<unsigned char, unsigned short, unsigned, unsigned long>()), "CSIQ");
  EXPECT_EQ(
      (Encodings<float, double, long double, bool, void, std::string, Ref, Class, Selector>()),
      "fdDBv*@#:");
}

TEST(Encodings, ArraysAndStructsNestAndARecursiveStructStopsAtItsName) {
  EXPECT_EQ((Encodings<std::array<int, 4>, Pt>()), "[4i]{Pt=dd}");
  EXPECT_EQ(Encodings<Node>(), "{Node={list={Node}}i}");
}

TEST(Encodings, MethodIsResultSelfSelectorThenArguments) {
  const Class cls = Define("Encoded").Method("a:b:", [](long a, const Pt&) { return a; });
  EXPECT_EQ(Encoding(cls.FindMethod("a:b:").value().signature()), "q@:q{Pt=dd}");
}

TEST(Encodings, SizeAndAlignmentFollowC) {
  EXPECT_EQ(TypeOf<S>().layout.size, 24U);
  EXPECT_EQ(TypeOf<S>().layout.alignment, 8U);
  EXPECT_EQ(TypeOf<S>().fields.at(2).offset, 16U);
  EXPECT_EQ((TypeOf<std::array<std::pair<short, char>, 3>>().layout.size), 12U);
}

TEST(Boxing, StructsEnumsAndDurationsHaveTheirDocumentedForms) {
  EXPECT_EQ(Value::From(Pt{1, 2}), Value(Value::Map{{"x", 1.0}, {"y", 2.0}}));
  EXPECT_EQ(Value::From(Mode::kOn), Value("kOn"));
  EXPECT_EQ(Value::From(std::chrono::microseconds(3)), Value(3000));
  EXPECT_EQ(Value::From(Node{{Node{{}, 5}}, 1}).As<Node>().children.at(0).n, 5);
  EXPECT_EQ(ToString(TypeOf<std::map<std::string, std::optional<Pt>>>()),
            "map<string, optional<Pt>>");
}

TEST(Boxing, NothingIsLostSilently) {
  EXPECT_EQ(Value(UINT64_MAX).As<std::uint64_t>(), UINT64_MAX);
  EXPECT_ERROR(kBadArguments, "", Value(UINT64_MAX).As<std::int64_t>());
  EXPECT_ERROR(kBadArguments, "", Value(-1).As<std::uint64_t>());
  EXPECT_ERROR(kBadArguments, "", Value(INT64_MAX).As<double>());
  EXPECT_ERROR(kBadArguments, "", Value(0.1).As<float>());
  EXPECT_ERROR(kBadArguments, "", Value(1).As<bool>());
  EXPECT_ERROR(kBadArguments, "", Value(1500).As<std::chrono::microseconds>());
  EXPECT_ERROR(kBadArguments, "nanoseconds", Value::From(std::chrono::hours::max()));
  EXPECT_ERROR(kBadArguments, "one of kOff, kOn", Value("kDim").As<Mode>());
  EXPECT_ERROR(kBadArguments, "no field \"z\"", Value(Value::Map{{"z", 1}}).As<Pt>());
  EXPECT_ERROR(kBadArguments, "twice", Value(Value::Map{{1, 1}, {1, 2}}).As<std::map<int, int>>());
}

TEST(Printing, ForeignTextStaysOnOneHarmlessLine) {
  EXPECT_EQ(Printable("a\n\x1b[2J\xff\xc2\x9b\xc3\xa9"), "a\\x0a\\x1b[2J\\xff\\x9b\xc3\xa9");
  EXPECT_EQ(Printable("abcdef", 3), "abc...");
}

TEST(Futures, MethodWithAReplyAnswersBlockingAndAsynchronousSenders) {
  std::vector<std::jthread> threads;
  const Ref object = Define("Later")
                         .Method("double:",
                                 [&threads](int n, Reply<int> reply) {
                                   threads.emplace_back([n, reply = std::move(reply)]() mutable {
                                     reply.Send(2 * n);
                                   });
                                 })
                         .Method("forget", [](Reply<void> /*reply*/) {})
                         .Register()
                         .Send<Ref, "new">();
  EXPECT_EQ((object.Send<int, "double:">(4)), 8);
  Future<double> future = object.SendAsync<double, "double:">(5);
  EXPECT_EQ(future.Get(), 10.0);
  EXPECT_ERROR(kMisuse, "read already", future.Get());
  EXPECT_ERROR(kRaised, "dropped its Reply", object.Send<void, "forget">());
}

template <class Awaited>
constexpr bool kAwaitable =
    requires(Awaited&& awaited) { std::forward<Awaited>(awaited).operator co_await(); };
static_assert(kAwaitable<Future<int>&> && !kAwaitable<Future<int>>,
              "only a named future may be awaited");

TEST(Timeouts, NeverOverflow) {
  EXPECT_EQ(Timeout(std::chrono::hours::max()).duration(), Timeout::kLongest);
  EXPECT_EQ(Timeout(std::chrono::hours::min()).duration(), Clock::duration::zero());
  const CallScope outer({.timeout = std::chrono::seconds(1)});
  const Clock::time_point deadline = CallScope::Deadline();
  const CallScope inner({.timeout = std::chrono::hours::max()});
  EXPECT_EQ(CallScope::Deadline(), deadline);
}

TEST(Boxing, NullIsNilAndAMapStaysAMap) {
  EXPECT_TRUE(Value::From(nullptr).is_nil() &&
              Value::From(static_cast<const char*>(nullptr)).is_nil());
  const Value::Map map = {{"a", 1}};
  EXPECT_EQ(Value::From(map), Value(map));
  EXPECT_EQ(Value(map).As<Value::Map>(), map);
}

TEST(Futures, CompletionThatThrowsRunsOnce) {
  const internal::PromisePtr promise = internal::Promise::Make(TypeOf<void>());
  int runs = 0;
  const auto coroutine = [](Future<void> awaited) -> Future<int> {
    co_await awaited;
    co_return 1;
  };
  coroutine(Future<void>(promise)).Then([&runs](const Result<int>&) {
    throw std::runtime_error("thrown " + std::to_string(++runs) + " time");
  });
  Reply<void>(promise).Send();
  EXPECT_EQ(runs, 1);
}

TEST(Futures, WaitingForALocalAnswerHeedsTheScopesDeadline) {
  const CallScope scope({.timeout = std::chrono::milliseconds(1)});
  EXPECT_ERROR(kDeadline, "", Future<void>(internal::Promise::Make(TypeOf<void>())).Get());
}

}  // namespace
}  // namespace objwire
