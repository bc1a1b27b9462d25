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

struct Point {
  int x = 0;
  double y = 0;
  bool operator==(const Point&) const = default;
};
OBJWIRE_STRUCT(Point, x, y)

class Forwarding : public testing::Family {
 protected:
  // A resolver that adds the method only if it is named `resolved`.
  void AddResolver() {
    base_.metaclass().AddMethod("resolveInstanceMethod:", [this](Selector selector) {
      log_.push_back("resolve " + selector.name());
      if (selector.name() == "resolved") base_.AddMethod(selector, kReturns<8>);
      return true;
    });
  }
  void ForwardInvocations(std::function<void(Invocation&)> hook) {
    base_.AddMethod("forwardInvocation:", std::move(hook));
  }

  const Ref helper_ =
      Define(FreshName())
          .Method("help", kReturns<3>)
          .Method("scale:by:plus:", [](Point point, double by,
                                       int plus) { return Point{point.x + plus, point.y * by}; })
          .Method("twice:", [](int n) { return 2 * n; })
          .Method("thrice:", [](int n) { return 3 * n; })
          .Register()
          .Send<Ref, "new">();
  Log log_;
};

TEST_F(Forwarding, MissAsksTheResolverWhoseMethodServesThisSendAndLaterOnes) {
  AddResolver();
  base_.metaclass().AddMethod("resolveClassMethod:", [this](Selector selector) {
    return base_.metaclass().AddMethod(selector, kReturns<9>);
  });
  EXPECT_EQ((a_child_.Send<int, "resolved">() + a_base_.Send<int, "resolved">()), 16);
  EXPECT_EQ((child_.Send<int, "anything">()), 9);
  EXPECT_THAT(log_, ElementsAre("resolve resolved"));
}

TEST_F(Forwarding, ResolverThatSaysYesButAddsNothingLeadsToForwarding) {
  AddResolver();
  ForwardInvocations([](Invocation& call) { call.SetResult(4); });
  EXPECT_EQ((a_base_.Send<int, "absent">()), 4);
}

TEST_F(Forwarding, FailedResolutionIsCachedForEverySignature) {
  AddResolver();
  EXPECT_FALSE((a_base_.TrySend<int, "absent">().ok()));
  EXPECT_FALSE((a_base_.TrySend<int, "absent">().ok()));
  EXPECT_FALSE((a_base_.TrySend<double, "absent">().ok()));
  EXPECT_THAT(log_, ElementsAre("resolve absent"));
}

TEST_F(Forwarding, AddingTheMethodOrAResolverLaterUndoesAMiss) {
  EXPECT_FALSE((a_grandchild_.TrySend<int, "late">().ok()));
  EXPECT_FALSE(a_grandchild_.RespondsTo("late"));
  EXPECT_FALSE(a_grandchild_.RespondsTo("resolved"));
  base_.AddMethod("late", kReturns<6>);
  AddResolver();
  EXPECT_TRUE(a_grandchild_.RespondsTo("late"));
  EXPECT_EQ((a_grandchild_.Send<int, "late">() + a_grandchild_.Send<int, "resolved">()), 14);
}

TEST_F(Forwarding, FindMethodConsultsTheResolver) {
  AddResolver();
  EXPECT_TRUE(child_.FindMethod("resolved"));
}

TEST_F(Forwarding, RespondsToSelectorConsultsTheResolver) {
  AddResolver();
  EXPECT_TRUE(a_child_.RespondsTo("resolved"));
  EXPECT_FALSE(a_child_.RespondsTo("absent"));
}

TEST_F(Forwarding, OrderIsResolverThenTargetThenInvocationAndANilTargetMovesOn) {
  AddResolver();
  base_.AddMethod("forwardingTargetForSelector:",
                  [this](Selector) { return log_.emplace_back("target"), Ref(); });
  ForwardInvocations([this](Invocation&) { log_.emplace_back("invocation"); });
  a_base_.Send<void, "absent">();
  a_base_.Send<void, "absent">();
  EXPECT_THAT(log_, ElementsAre("resolve absent", "target", "invocation", "target", "invocation"));
}

TEST_F(Forwarding, TargetsResultReachesTheSenderThoughItDoesNotRespond) {
  base_.AddMethod("forwardingTargetForSelector:", [this](Selector) { return helper_; });
  EXPECT_EQ((a_base_.Send<int, "help">()), 3);
  EXPECT_EQ((a_base_.SendAsync<int, "help">().Get()), 3);
  EXPECT_FALSE(a_base_.RespondsTo("help"));
}

TEST_F(Forwarding, InvocationCarriesIntegersRealsAndStructsIntact) {
  ForwardInvocations([this](Invocation& call) {
    EXPECT_EQ(call.argument(0).As<Point>(), (Point{1, 2.5}));
    EXPECT_EQ(ToString(call.signature()), "(Point, double, int64) -> Point");
    call.InvokeWith(helper_);
  });
  EXPECT_EQ((a_base_.Send<Point, "scale:by:plus:">(Point{1, 2.5}, 2.0, 4)), (Point{5, 5.0}));
}

TEST_F(Forwarding, InvocationMayChangeArgumentsSelectorTargetAndResult) {
  ForwardInvocations([this](Invocation& call) {
    EXPECT_ERROR(kBadArguments, "does not fit", call.SetArgument(0, "text"));
    EXPECT_ERROR(kMisuse, "no argument at index 1", call.argument(1));
    call.SetArgument(0, 10);
    call.SetSelector("thrice:");
    call.InvokeWith(helper_);
    call.SetResult(call.result().As<int>() + 1);
  });
  const std::int64_t argument = 1;
  EXPECT_EQ((a_base_.Send<int, "twice:">(argument)), 31);
  EXPECT_EQ(argument, 1);
}

TEST_F(Forwarding, UnhandledSendEndsInDoesNotRecognizeSelectorNamingClassAndSelector) {
  EXPECT_ERROR(kNoSuchSelector, "-[" + std::string(child_.name()) + " absent:]",
               a_child_.Send<void, "absent:">(1));
  base_.AddMethod("doesNotRecognizeSelector:",
                  [](Selector selector) { throw Error::Raised("own " + selector.name()); });
  EXPECT_ERROR(kRaised, "own absent:", a_child_.Send<void, "absent:">(1));
}

TEST_F(Forwarding, SuperSendThatMissesIsForwardedToSelf) {
  child_.AddMethod("help", [](Self self) { return self.Super<int, "help">() + 1; });
  child_.AddMethod("forwardingTargetForSelector:", [this](Selector) { return helper_; });
  EXPECT_EQ((a_grandchild_.Send<int, "help">()), 4);
}

TEST_F(Forwarding, ClassObjectsForwardToo) {
  base_.metaclass().AddMethod("forwardingTargetForSelector:", [this](Selector) { return helper_; });
  EXPECT_EQ((child_.Send<int, "help">()), 3);
}

using Interposing = Forwarding;

TEST_F(Interposing, BeforeAfterAndInsteadNestAndAreUndoneInAnyOrder) {
  Handle before = Interpose(helper_, "twice:", When::kBefore, [](Invocation& call) {
    call.SetArgument(0, call.argument(0).As<int>() + 1);
  });
  Handle after = Interpose(helper_, "twice:", When::kAfter,
                           [](Invocation& call) { call.SetResult(call.result().As<int>() * 10); });
  EXPECT_EQ((helper_.Send<int, "twice:">(1)), 40);
  Handle instead =
      Interpose(helper_, "twice:", When::kInstead, [](Invocation& call) { call.SetResult(-1); });
  EXPECT_EQ((helper_.Send<int, "twice:">(1)), -1);
  before.Reset();
  instead.Reset();
  EXPECT_EQ((helper_.Send<int, "twice:">(1)), 20);
  after.Reset();
  EXPECT_EQ((helper_.Send<int, "twice:">(1)), 2);
}

TEST_F(Interposing, OnOneObjectLeavesOthersAndItsVisibleClassAlone) {
  const Handle hook =
      Interpose(a_child_, "value", When::kAfter, [](Invocation& call) { call.SetResult(0); });
  EXPECT_EQ(ValueOf(a_child_), 0);
  EXPECT_EQ(ValueOf(child_.Send<Ref, "new">()), 1);
  EXPECT_EQ(a_child_.GetClass(), child_);
  EXPECT_EQ(a_child_.SetClass(grandchild_), child_);
  EXPECT_EQ(ValueOf(a_child_), 0);
}

TEST_F(Interposing, OnAClassCoversHeirsAndSurvivesReplacement) {
  const Handle hook = Interpose(child_, "value", When::kAfter, [](Invocation& call) {
    call.SetResult(call.result().As<int>() + 100);
  });
  base_.ReplaceMethod("value", kReturns<5>);
  EXPECT_EQ(ValueOf(a_grandchild_), 105);
  EXPECT_EQ(ValueOf(a_base_), 5);
  EXPECT_TRUE(child_.Methods().empty());
}

TEST_F(Interposing, HandleMayOutliveItsObject) {
  Ref object = base_.Send<Ref, "new">();
  const Weak weak = object;
  const Handle hook = Interpose(object, "dealloc", When::kBefore,
                                [this](Invocation&) { log_.emplace_back("dealloc"); });
  object = nullptr;
  EXPECT_FALSE(weak.Lock());
  EXPECT_THAT(log_, ElementsAre("dealloc"));
}

TEST_F(Interposing, AfterHookOnAMethodThatAnswersLaterRunsThenAndBlocksNobody) {
  std::optional<Reply<int>> waiting;
  base_.AddMethod("later:",
                  [&waiting](const std::string&, Reply<int> reply) { waiting = std::move(reply); });
  const Handle hook = Interpose(a_base_, "later:", When::kAfter, [](Invocation& call) {
    call.SetResult(call.result().As<int>() + call.argument(0).As<std::string>().size());
  });
  Future<int> future = a_base_.SendAsync<int, "later:">(std::string(40, 'x'));
  waiting.value().Send(2);
  EXPECT_EQ(future.Get(), 42);
}

}  // namespace
}  // namespace objwire
