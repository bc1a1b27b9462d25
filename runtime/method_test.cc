#include <malloc.h>

#include <thread>

#include "objwire/runtime/runtime.h"
#include "objwire/runtime/testdata/family.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

using testing::FreshName;
using testing::kReturns;
using testing::ValueOf;
using Methods = testing::Family;

TEST_F(Methods, CategoryAddsAndOverridesBothKindsForSubclassesToo) {
  EXPECT_EQ(ValueOf(a_child_), 1);
  Extend(base_)
      .Method("value", kReturns<5>)
      .Method("added", kReturns<6>)
      .ClassMethod("added", kReturns<7>);
  EXPECT_EQ(ValueOf(a_child_), 5);
  EXPECT_EQ((a_child_.Send<int, "added">()), 6);
  EXPECT_EQ((child_.Send<int, "added">()), 7);
}

TEST_F(Methods, FaultyCategoryChangesNothing) {
  EXPECT_ERROR(
      kMisuse, "cannot become",
      Extend(base_).Method("value", kReturns<5>).Method("other", [] { return "text"; }).Register());
  EXPECT_EQ(ValueOf(a_base_), 1);
}

TEST_F(Methods, AddRefusesAnOwnSelectorButOverridesAnInheritedOne) {
  EXPECT_FALSE(base_.AddMethod("value", kReturns<5>));
  EXPECT_TRUE(child_.AddMethod("value", kReturns<5>));
  EXPECT_EQ(ValueOf(a_base_), 1);
  EXPECT_EQ(ValueOf(a_child_), 5);
}

TEST_F(Methods, AddedOverrideReachesSubclassesThatSentItExceptThoseWithTheirOwn) {
  const Ref own =
      Define(FreshName(), child_).Method("value", kReturns<9>).Register().Send<Ref, "new">();
  EXPECT_EQ(ValueOf(a_grandchild_) + ValueOf(own), 10);
  child_.AddMethod("value", kReturns<5>);
  EXPECT_EQ(ValueOf(a_grandchild_), 5);
  EXPECT_EQ(ValueOf(own), 9);
}

TEST_F(Methods, ReplacingAnOwnMethodReturnsTheOldImpAndReachesEverySignature) {
  EXPECT_EQ(ValueOf(a_child_), 1);
  EXPECT_EQ((a_child_.Send<double, "value">()), 1.0);
  const Imp old = base_.ReplaceMethod("value", kReturns<5>);
  EXPECT_EQ(old.Call<int>(a_base_, "value"), 1);
  EXPECT_EQ(ValueOf(a_child_), 5);
  EXPECT_EQ((a_child_.Send<double, "value">()), 5.0);
  EXPECT_ERROR(kMisuse, "cannot become", base_.ReplaceMethod("value", [] { return "text"; }));
}

TEST_F(Methods, ReplacingAnInheritedMethodAddsOneAndLeavesTheSuperclass) {
  EXPECT_FALSE(child_.ReplaceMethod("value", kReturns<5>));
  EXPECT_EQ(ValueOf(a_child_), 5);
  EXPECT_EQ(ValueOf(a_base_), 1);
}

TEST_F(Methods, ExchangeAffectsEveryHeirButNotAnImpFetchedEarlier) {
  const Imp earlier = child_.ImpFor("value");
  EXPECT_EQ(ValueOf(a_grandchild_), 1);
  ExchangeImps(child_.FindMethod("value").value(), child_.FindMethod("other").value());
  EXPECT_EQ(ValueOf(a_grandchild_), 2);
  EXPECT_EQ((a_base_.Send<int, "other">()), 1);
  EXPECT_EQ(earlier.Call<int>(a_child_, "value"), 1);
}

TEST_F(Methods, SuperSendsSeeReplacements) {
  child_.AddMethod("value", [](Self self) { return 10 * self.Super<int, "value">(); });
  EXPECT_EQ(ValueOf(a_grandchild_), 10);
  base_.ReplaceMethod("value", kReturns<5>);
  EXPECT_EQ(ValueOf(a_grandchild_), 50);
}

TEST_F(Methods, MovedImpStillSendsToTheSuperOfTheClassItWasWrittenFor) {
  child_.AddMethod("other", [](Self self) { return 10 * self.Super<int, "value">(); });
  child_.AddMethod("value", kReturns<7>);
  grandchild_.AddMethod("moved", child_.ImpFor("other"));
  EXPECT_EQ((a_grandchild_.Send<int, "moved">()), 10);
}

TEST_F(Methods, SendRacingReplacementRunsOldOrNewAndALaterOneTheNew) {
  std::atomic<int> installed = 1;
  std::atomic<bool> wrong = false;
  const auto send = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int at_least = installed;
      const int got = ValueOf(a_grandchild_);
      if (got < at_least || got > installed + 1) wrong = true;
    }
  };
  {
    const std::jthread first(send);
    const std::jthread second(send);
    for (int next = 2; next < 20000; installed = next++) {
      base_.ReplaceMethod("value", [held = std::make_shared<int>(next)] { return *held; });
    }
  }
  EXPECT_FALSE(wrong);
}

TEST_F(Methods, SendsRaceCategoriesFirstInitializationAndCacheGrowth) {
  for (int round = 0; round < 50; ++round) {
    std::atomic<int> initialized = 0;
    const Class cls =
        Define(FreshName(), base_).ClassMethod("initialize", [&initialized] { ++initialized; });
    const auto work = [cls](int thread) {
      const Ref object = cls.Send<Ref, "new">();
      for (int i = 0; i < 20; ++i) {
        const Selector selector = "raced" + std::to_string(thread) + "." + std::to_string(i);
        Extend(cls).Method(selector, [i] { return i; });
        EXPECT_EQ(object.Send(Message<int()>(selector)) + ValueOf(object), i + 1);
      }
    };
    for (std::thread& thread :
         std::array{std::thread(work, 0), std::thread(work, 1), std::thread(work, 2)})
      thread.join();
    EXPECT_EQ(initialized, 1);
  }
}

TEST_F(Methods, MillionSwizzlesLeaveMemoryBounded) {
  const auto alive = std::make_shared<int>(0);
  const std::size_t before = mallinfo2().uordblks;
  for (int i = 0; i < 1'000'000; ++i) {
    grandchild_.ReplaceMethod("value", [alive, i] { return i; });
    if (i % 100 == 0) {
      ASSERT_EQ(ValueOf(a_grandchild_), i);
    }
  }
  EXPECT_EQ(alive.use_count(), 2);
  EXPECT_LT(mallinfo2().uordblks, before + 65536);
}

TEST_F(Methods, CachesTakeAtMostAKibibyteForSixteenMethodsAmongThousands) {
  constexpr std::size_t kClasses = 100;
  std::vector<Message<int()>> messages;
  messages.reserve(5000);
  while (messages.size() < 5000) messages.emplace_back("among" + std::to_string(messages.size()));
  std::vector<Class> classes;
  for (std::size_t c = 0; c < kClasses; ++c) {
    classes.push_back(Define(FreshName()));
    for (std::size_t m = 0; m < 16; ++m)
      classes[c].AddMethod(messages[c + 300 * m].selector(), kReturns<1>);
  }
  const std::size_t before = mallinfo2().uordblks;
  for (std::size_t c = 0; c < kClasses; ++c) {
    const Ref object = classes[c].Send<Ref, "alloc">().Send<Ref, "init">();
    for (std::size_t m = 0; m < 16; ++m) ASSERT_EQ(object.Send(messages[c + 300 * m]), 1);
  }
  EXPECT_LE(mallinfo2().uordblks, before + kClasses * 1024);
}

TEST_F(Methods, ClosureOutlivesItsOwnReplacementWhileItRuns) {
  base_.ReplaceMethod("value", [this, text = std::string(100, 'x')] {
    base_.ReplaceMethod("value", kReturns<5>);
    return static_cast<int>(std::ranges::count(text, 'x'));
  });
  EXPECT_EQ(ValueOf(a_base_), 100);
  EXPECT_EQ(ValueOf(a_base_), 5);
}

TEST_F(Methods, ReplacedClosureIsFreedAsItsLastCallEndsHoweverDeep) {
  for (int depth = 1; depth < 20; ++depth) {
    auto alive = std::make_shared<int>(depth);
    const std::weak_ptr watched = alive;
    base_.ReplaceMethod("value", [this, left = std::move(alive)] {
      if (--*left == 0) return base_.ReplaceMethod("value", kReturns<5>), 1;
      const int inner = ValueOf(a_base_);
      return inner + 1 + *left;
    });
    EXPECT_EQ(ValueOf(a_base_), depth);
    EXPECT_TRUE(watched.expired());
  }
}

TEST_F(Methods, ListOmitsInheritedMethodsButLookupFindsThem) {
  EXPECT_TRUE(child_.Methods().empty());
  EXPECT_EQ(child_.FindMethod("value").value().owner, base_);
  Log names;
  for (const Method& method : base_.Methods()) names.push_back(method.selector.name());
  EXPECT_THAT(names, ElementsAre("value", "other"));
}

TEST_F(Methods, ListHasShadowedMethodsAfterTheCategoriesThatOverrideThem) {
  Extend(base_).Method("value", kReturns<5>);
  Extend(base_).Method("value", kReturns<6>).Export("other");
  base_.ReplaceMethod("other", kReturns<7>);
  Extend(child_).Method("value", kReturns<8>);
  std::vector<int> results;
  for (const Method& method : base_.Methods())
    results.push_back(method.imp.Call<int>(a_base_, method.selector));
  EXPECT_THAT(results, ElementsAre(6, 5, 1, 7));
  EXPECT_EQ(child_.Methods().size(), 1U);
}

using RootMethods = testing::Family;

TEST_F(RootMethods, SelfIsTheReceiver) {
  EXPECT_EQ((a_child_.Send<Ref, "self">()), a_child_);
  EXPECT_EQ((child_.Send<Class, "self">()), child_);
}

TEST_F(RootMethods, PerformSelectorSendsWithUpToTwoArguments) {
  Extend(base_)
      .Method("same:", [](const Ref& object) { return object; })
      .Method("take:from:", [](int a, int b) { return b - a; })
      .ClassMethod("nothing", [] {});
  EXPECT_EQ((a_child_.Send<int, "performSelector:">(Selector("other"))), 2);
  EXPECT_EQ((a_child_.Send<Ref, "performSelector:withObject:">(Selector("same:"), a_base_)),
            a_base_);
  EXPECT_EQ(
      (a_child_.Send<int, "performSelector:withObject:withObject:">(Selector("take:from:"), 2, 7)),
      5);
  EXPECT_FALSE((child_.Send<Ref, "performSelector:">(Selector("nothing"))));
  EXPECT_ERROR(kNoSuchSelector, " absent]",
               a_child_.Send<void, "performSelector:">(Selector("absent")));
  EXPECT_ERROR(kNoSuchSelector, " ]", a_child_.Send<void, "performSelector:">(Selector()));
}

TEST_F(RootMethods, MethodForSelectorGivesTheImpThatASendWouldRun) {
  Extend(base_).ClassMethod("value", kReturns<5>);
  const auto imp_for = [](const Ref& object, Selector selector) {
    return object.Send<Imp, "methodForSelector:">(selector);
  };
  EXPECT_EQ(imp_for(a_child_, "value").Call<int>(a_child_, "value"), 1);
  EXPECT_EQ(imp_for(child_, "value").Call<int>(child_, "value"), 5);
  EXPECT_FALSE(imp_for(a_child_, "absent"));
  EXPECT_FALSE(imp_for(a_child_, Selector()));
}

TEST_F(RootMethods, ThoseThatReachAnyMethodStayLocalEvenAfterExport) {
  for (const Selector selector : {"self", "performSelector:", "performSelector:withObject:",
                                  "performSelector:withObject:withObject:", "methodForSelector:"}) {
    EXPECT_TRUE(a_child_.RespondsTo(selector)) << selector.name();
    EXPECT_EQ(base_.FlagsOf(selector), kNoFlags) << selector.name();
    Extend(child_).Export(selector);
    EXPECT_EQ(child_.FlagsOf(selector), kNoFlags) << selector.name();
  }
}

TEST(Plugins, LoadingOneAddsClassesAndCategoriesThatTheNextSendSees) {
  const Ref host = Define("Host").Method("value", kReturns<1>).Register().Send<Ref, "new">();
  EXPECT_EQ(ValueOf(host), 1);
  EXPECT_FALSE(host.RespondsTo("greet:"));
  EXPECT_ERROR(kNameTaken, "already a class named Host", LoadPlugin("runtime/plugin.so"));
  EXPECT_EQ(ValueOf(host), 2);
  EXPECT_EQ((host.Send<std::string, "greet:">("you")), "hello, you");
  const Ref guest = Class::Find("Guest").Send<Ref, "new">();
  EXPECT_TRUE(guest.IsKindOf(host.GetClass()));
  EXPECT_TRUE((guest.Send<bool, "loaded">()));
  EXPECT_FALSE(Class::Find("Twice"));
  EXPECT_ERROR(kMisuse, "absent.so", LoadPlugin("absent.so"));
}

}  // namespace
}  // namespace objwire
