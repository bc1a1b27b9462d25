// Calls on results that have yet to come: their order, their failures, and promises as arguments.
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

ON_EVERY_ROUTE(Pipelining);

struct Counter {
  // True if `number` is the next one.
  bool Note(int number) { return count++ == number; }

  std::atomic<int> count = 0;
  std::atomic<int> out_of_order = 0;
};
const Class kCounter =
    Define<Counter>("Counter")
        .Method("increment", [](Counter& counter) { return ++counter.count; })
        .Method("count", [](const Counter& counter) { return counter.count.load(); })
        .Method("note:padding:", [](Counter& counter, int number, const Bytes& /*padding*/) {
          counter.out_of_order += counter.Note(number) ? 0 : 1;
        });

Class Echo() {
  return FreshClass().Method("echo:", [](Ref object) { return object; });
}

// Numbered calls on the promise of `future`, before its answer and after, and then on its result.
void SendAroundTheAnswer(Future<Ref> future, const Counter& counter, std::size_t padding = 0) {
  const Ref promise = future.Pipeline();
  int next = 0;
  const auto send = [&](const Ref& target, int calls, std::size_t bytes = 0) {
    for (int call = 0; call < calls; ++call)
      target.SendOneway<"note:padding:">(next++, Bytes(bytes));
  };
  send(promise, 1, padding);
  while (next < 4000 && !future.ready()) send(promise, 20);
  const Ref result = future.Get();
  for (int round = 0; round < 3; ++round) {
    send(result, 1);
    send(promise, 5);
  }
  result.Send<void, "note:padding:">(next++, Bytes());
  EXPECT_EQ(counter.count, next);
  EXPECT_EQ(counter.out_of_order, 0);
}

TEST_P(Pipelining, FourDependentCallsReachTheOwnerBeforeTheFirstIsAnswered) {
  Latch release;
  const Pair pair = Serve(FreshClass()
                              .Method("next", [&](Self self) { return release.Wait(), self.ref(); })
                              .Method("name", [] { return "end"; }));
  Ref step = pair.proxy;
  for (int hop = 0; hop < 3; ++hop) step = step.SendAsync<Ref, "next">().Pipeline();
  Future<std::string> name = step.SendAsync<std::string, "name">();
  EXPECT_TRUE(Eventually([&] { return pair.server.Stats().unanswered_received == 4; }));
  release.Open();
  EXPECT_EQ(name.Get(), "end");
}

TEST_P(Pipelining, PipelinedCallsFailWithTheCallThatTheyDependOn) {
  const Pair pair =
      Serve(FreshClass()
                .Method("raise", []() -> Ref { throw std::runtime_error("no object"); })
                .Method("nil", [] { return Ref(); }));
  const Error error =
      pair.proxy.SendAsync<Ref, "raise">().Pipeline().TrySend<int, "increment">().error();
  EXPECT_TRUE(IsError(error, Code::kRaised, "no object"));
  EXPECT_FALSE(error.may_have_run());
  EXPECT_ERROR(kGone, "returned nil",
               pair.proxy.SendAsync<Ref, "nil">().Pipeline().Send<int, "increment">());
}

TEST_P(Pipelining, CallsAfterTheResultWaitForThePipelinedOnes) {
  const Pair third = Serve(FreshClass().Method("make", [] { return New<Counter>(); }));
  const Pair pair = Serve(
      FreshClass().Method("make", [] { return New<Counter>(); }).Method("echo:", [](Ref object) {
        return object;
      }));
  for (int round = 0; round < 20; ++round) {
    // The second result lives elsewhere, so later calls take a shorter path than pipelined ones.
    std::array futures{pair.proxy.SendAsync<Ref, "make">(),
                       pair.proxy.SendAsync<Ref, "echo:">(third.proxy.Send<Ref, "make">())};
    for (Future<Ref>& future : futures) {
      for (int i = 0; i < 50; ++i) future.Pipeline().SendOneway<"increment">();
      ASSERT_EQ((future.Get().Send<int, "count">()), 50);
    }
  }
  EXPECT_TRUE(Eventually(
      [&] { return pair.server.Stats().exports <= 2 && pair.server.Stats().imports <= 1; }));
}

TEST_P(Pipelining, LongPipelineFailsWithoutRecursion) {
  Latch release;
  const Pair pair = Serve(FreshClass().Method(
      "next", [&]() -> Ref { throw std::runtime_error(release.Wait() ? "the end" : ""); }));
  Ref step = pair.proxy;
  for (int hop = 0; hop < 30'000; ++hop) step = step.SendAsync<Ref, "next">().Pipeline();
  ASSERT_TRUE(Eventually([&] { return pair.server.Stats().unanswered_received == 30'000; }));
  release.Open();
  EXPECT_ERROR(kRaised, "the end", step.Send<Ref, "next">());
}

TEST_P(Pipelining, CallsKeepTheirOrderWhenTheResultLivesAtAThirdNode) {
  Ref counter;
  const Pair third = Serve(FreshClass().Method("get", [&counter] { return counter; }));
  const Pair middle = Serve(Echo());
  Node client = Join();
  const Ref at_third = client.Lookup(third.object.GetClass().name());
  const Ref echo = client.Lookup(middle.object.GetClass().name());
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    {
      const Handle turn = JoinQueue(third.object);
      counter = New<Counter>();
    }
    SendAroundTheAnswer(echo.SendAsync<Ref, "echo:">(at_third.Send<Ref, "get">()),
                        *counter.If<Counter>(), round % 10 == 0 ? 3 << 20 : 0);
  }
}

TEST_P(Pipelining, CallsKeepTheirOrderWhenTheResultIsTheCallersOwnObject) {
  const Pair pair = Serve(Echo());
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    const Ref own = New<Counter>();
    SendAroundTheAnswer(pair.proxy.SendAsync<Ref, "echo:">(own), *own.If<Counter>());
  }
}

TEST_P(Pipelining, ResultDoesNotWaitForCallsThatAreQueuedBehindItsOwnReader) {
  const Pair pair = Serve(Echo());
  const Ref own = New<Counter>();
  {
    const Handle turn = JoinQueue(own);
    Future<Ref> future = pair.proxy.SendAsync<Ref, "echo:">(own);
    future.Pipeline().SendOneway<"increment">();
    EXPECT_EQ(future.Get(), own);
  }
  EXPECT_TRUE(Eventually([&] { return own.If<Counter>()->count == 1; }));
}

TEST_P(Pipelining, PromiseOfTheCalleesOwnObjectFitsASharedPointer) {
  std::optional<Reply<Ref>> owed;
  Latch asked;
  const Pair pair = Serve(
      FreshClass()
          .Method("make", [] { return New<Counter>(7); })
          .Method("later", [&](Reply<Ref> reply) { owed = std::move(reply), asked.Open(); })
          .Method("raise", []() -> Ref { throw std::runtime_error("no object"); })
          .Method("own:", [](const std::shared_ptr<Counter>& own) { return own->count.load(); }));
  const auto own = [&](const Ref& argument) { return pair.proxy.SendAsync<int, "own:">(argument); };
  for (int round = 0; round < 20; ++round)
    ASSERT_EQ(own(pair.proxy.SendAsync<Ref, "make">().Pipeline()).Get(), 7);
  Future<int> waiting = own(pair.proxy.SendAsync<Ref, "later">().Pipeline());
  ASSERT_TRUE(asked.Wait());
  owed.value().Send(New<Counter>(8));
  EXPECT_EQ(waiting.Get(), 8);

  const Error failed = own(pair.proxy.SendAsync<Ref, "raise">().Pipeline()).TryGet().error();
  EXPECT_TRUE(IsError(failed, Code::kBadArguments, "no object"));
  EXPECT_FALSE(failed.may_have_run());
  EXPECT_ERROR(kBadArguments, "not a Counter of this process", own(New<Counter>()).Get());
}

TEST_P(Pipelining, FlushWaitsForAOnewayCallThatStillNeedsItsSendersPromise) {
  std::optional<Reply<Ref>> owed;
  Latch asked;
  std::atomic<int> used = 0;
  Pair pair =
      Serve(FreshClass()
                .Method("later", [&](Reply<Ref> reply) { owed = std::move(reply), asked.Open(); })
                .Method("use:", [&used](const std::shared_ptr<Counter>& own) {
                  used = own->count.load();
                }));
  pair.proxy.SendOneway<"use:">(pair.proxy.SendAsync<Ref, "later">().Pipeline());
  ASSERT_TRUE(asked.Wait());
  {
    const CallScope brief({.timeout = 50ms});
    EXPECT_ERROR(kDeadline, "had not all arrived", pair.client.Flush());
  }
  owed.value().Send(New<Counter>(8));
  pair.client.Flush();
  EXPECT_EQ(used, 8);
}

TEST_P(Pipelining, PromiseThatComesHomeKeptIsItsResult) {
  const Pair pair = Serve(Echo());
  const Ref own = New<Counter>();
  for (int round = 0; round < 20; ++round) {
    const Ref promise = pair.proxy.SendAsync<Ref, "echo:">(own).Pipeline();
    ASSERT_EQ((pair.proxy.Send<Ref, "echo:">(promise)), own);
  }
}

TEST_P(Pipelining, CallsOnAPromiseThatTurnsOutToBeItselfFail) {
  std::optional<Reply<Ref>> owed;
  const Pair pair =
      Serve(FreshClass()
                .Method("later", [&owed](Reply<Ref> reply) { owed = std::move(reply); })
                .Method("answer:", [&owed](Ref object) { owed.value().Send(object); }));
  Future<Ref> future = pair.proxy.SendAsync<Ref, "later">();
  const Ref promise = future.Pipeline();
  Future<int> early = promise.SendAsync<int, "increment">();
  pair.proxy.Send<void, "answer:">(promise);
  EXPECT_ERROR(kMisuse, "its own result", early.Get());
  EXPECT_ERROR(kMisuse, "its own result", (future.Get().Send<int, "increment">()));
}

TEST_P(Pipelining, AnswerDoesNotWaitForAPromiseThatItOnlyReturns) {
  std::optional<Reply<Ref>> owed;
  const Pair pair =
      Serve(FreshClass()
                .Method("later", [&owed](Reply<Ref> reply) { owed = std::move(reply); })
                .Method("finish", [&owed] { owed.value().Send(New<Counter>()); })
                .Method("echo:", [](Ref object) { return object; }));
  const Ref open = pair.proxy.SendAsync<Ref, "later">().Pipeline();
  Future<Ref> echoed = pair.proxy.SendAsync<Ref, "echo:">(open);
  Future<int> first = echoed.Pipeline().SendAsync<int, "increment">();
  const Ref result = echoed.Get();
  EXPECT_EQ(result, open);
  Future<int> second = result.SendAsync<int, "increment">();
  pair.proxy.Send<void, "finish">();
  EXPECT_EQ(first.Get(), 1);
  EXPECT_EQ(second.Get(), 2);
}

}  // namespace
}  // namespace objwire::testing
