#include <thread>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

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

struct CounterApi : Interface {
  Stub<int(), "count"> Count{ref};
};

TEST(Interfaces, OneWithNoObjectFailsEveryKindOfCall) {
  const CounterApi empty;
  EXPECT_ERROR(kMisuse, "count was sent through an Interface that has no object", empty.Count());
  EXPECT_ERROR(kMisuse, "no object", empty.Count.Try().value());
  EXPECT_ERROR(kMisuse, "no object", empty.Count.Async().Get());
  EXPECT_ERROR(kMisuse, "no object", empty.Count.Oneway());
}

TEST(Timeouts, NeverOverflow) {
  EXPECT_EQ(Timeout(std::chrono::hours::max()).duration(), Timeout::kLongest);
  EXPECT_EQ(Timeout(std::chrono::hours::min()).duration(), Clock::duration::zero());
  const CallScope outer({.timeout = std::chrono::seconds(1)});
  const Clock::time_point deadline = CallScope::Deadline();
  const CallScope inner({.timeout = std::chrono::hours::max()});
  EXPECT_EQ(CallScope::Deadline(), deadline);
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

TEST(Futures, CompletionOfACoroutineRunsOutsideItsScopesAndKnowsThatItRan) {
  const internal::PromisePtr promise = internal::Promise::Make(TypeOf<void>());
  const auto coroutine = [](Future<void> awaited) -> Future<void> {
    co_await awaited;
    throw Error(Code::kDenied, "too late");
  };
  Future<void> future = [&] {
    const CallScope brief({.timeout = std::chrono::seconds(1)});
    return coroutine(Future<void>(promise));
  }();
  bool completed = false;
  future.Then([&completed](const Result<void>& result) {
    EXPECT_TRUE(result.error().may_have_run());
    EXPECT_EQ(CallScope::Deadline(), CallScope::kNoDeadline);
    completed = true;
  });
  Reply<void>(promise).Send();
  EXPECT_TRUE(completed);
}

}  // namespace
}  // namespace objwire
