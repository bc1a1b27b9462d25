#include "objwire/runtime/runtime.h"
#include "objwire/runtime/testdata/family.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

using testing::FreshName;

struct A {};
const Class kA = Define<A>("A").Method("copy", [] { return New<A>(); });
const Class kHolder =
    Define("Holder")
        .Property<int>("n", {.readonly = true, .nonatomic = true})
        .Property<std::shared_ptr<A>>("o")
        .Property<Ref>("k", {.ownership = Ownership::kCopy, .getter = "kk", .setter = "putK:"})
        .Property<double>("d", {.dynamic = true, .nonatomic = true})
        .Property<Ref>("w", {.ownership = Ownership::kWeak});

TEST(Properties, AttributeStringsFollowObjectiveC) {
  Log attributes;
  for (const Property& property : kHolder.Properties()) attributes.push_back(property.Attributes());
  EXPECT_THAT(attributes, ElementsAre("Ti,R,N,V_n", "T@\"A\",&,V_o", "T@,C,Gkk,SputK:,V_k",
                                      "Td,D,N", "T@,W,V_w"));
}

TEST(Properties, SettersRetainCopyOrReferWeakly) {
  const Ref holder = kHolder.Send<Ref, "new">();
  Ref value = New<A>();
  const Weak original = value;
  holder.Send<void, "setO:">(value);
  holder.Send<void, "putK:">(value);
  holder.Set("w", value);
  EXPECT_TRUE((holder.Send<Ref, "kk">() && holder.Send<Ref, "kk">() != value));
  value = nullptr;
  EXPECT_TRUE(original.Lock() && holder.Get<Ref>("w"));
  holder.Send<void, "setO:">(nullptr);
  EXPECT_FALSE(original.Lock() || holder.Get<Ref>("w"));
}

TEST(Properties, ReadonlyHasNoSetterAndDynamicNoAccessors) {
  EXPECT_TRUE(kHolder.InstancesRespondTo("n"));
  for (const char* absent : {"setN:", "d", "setD:"})
    EXPECT_FALSE(kHolder.InstancesRespondTo(absent)) << absent;
  EXPECT_ERROR(kNoSuchSelector, "read-only", kHolder.Send<Ref, "new">().Set("n", 1));
}

TEST(Properties, ListOmitsInheritedOnesButLookupFindsThem) {
  const Class heir = Define(FreshName(), kHolder);
  EXPECT_TRUE(heir.Properties().empty());
  EXPECT_EQ(heir.FindProperty("k").value().setter(), Selector("putK:"));
}

struct Oven {
  int limit() const { return limit_; }
  void set_limit(int limit) { limit_ = std::min(limit, 250); }

  double heat = 20;
  std::function<void(int, const std::string&)> on_alarm;
  int limit_ = 0;
};
const Class kOven = Define<Oven>("Oven")
                        .Property("heat", &Oven::heat)
                        .Property("limit", &Oven::limit, &Oven::set_limit)
                        .Event("alarm", &Oven::on_alarm)
                        .Event("opened");

class Observing : public ::testing::Test {
 protected:
  Handle Record(const char* key) {
    return Observe(oven_, key, [this](const Value& value) { seen_.push_back(value); });
  }
  const Ref oven_ = New<Oven>();
  std::vector<Value> seen_;
};

TEST_F(Observing, KeyValueAccessGoesThroughAccessors) {
  oven_.Set("heat", 180);
  oven_.Set("limit", 300);
  EXPECT_EQ(oven_.If<Oven>()->heat, 180.0);
  EXPECT_EQ(oven_.Get("limit"), Value(250));
  EXPECT_ERROR(kNoSuchSelector, "no property named colour", oven_.Get("colour"));
  EXPECT_ERROR(kBadArguments, "does not fit", oven_.Set("limit", "high"));
}

TEST_F(Observing, SeesWhatTheSetterStoredUntilTheHandleGoes) {
  Handle observer = Record("limit");
  oven_.Send<void, "setLimit:">(300);
  New<Oven>().Set("limit", 1);
  oven_.If<Oven>()->set_limit(2);
  NotifyChanged(oven_, "limit");
  observer.Reset();
  oven_.Set("limit", 3);
  EXPECT_THAT(seen_, ElementsAre(250, 2));
}

TEST_F(Observing, SeesEventsFromAPlainCallbackMemberAndFromEmit) {
  const Handle alarm = Record("alarm");
  const Handle opened = Record("opened");
  oven_.If<Oven>()->on_alarm(3, "hot");
  Emit(oven_, "opened");
  EXPECT_THAT(seen_, ElementsAre(Value(Value::List{3, "hot"}), Value()));
  EXPECT_ERROR(kNoSuchSelector, "no event named closed", Emit(oven_, "closed"));
  EXPECT_ERROR(kNoSuchSelector, "no property or event", Record("colour"));
}

TEST_F(Observing, WrappingAgainKeepsTheMembersOwnFunctionAndCallsItOnce) {
  const auto oven = std::make_shared<Oven>();
  int own_calls = 0;
  oven->on_alarm = [&own_calls](int, const std::string&) { ++own_calls; };
  Wrap(oven);
  const Ref again = Wrap(oven);
  const Handle observer =
      Observe(again, "alarm", [this](const Value& value) { seen_.push_back(value); });
  oven->on_alarm(1, "x");
  EXPECT_EQ(own_calls, 1);
  EXPECT_EQ(seen_.size(), 1U);
}

TEST_F(Observing, CopyOfAnObjectHasEventsOfItsOwn) {
  const Handle observer = Record("alarm");
  New<Oven>(*oven_.If<Oven>()).If<Oven>()->on_alarm(1, "copy");
  oven_.If<Oven>()->on_alarm(2, "original");
  EXPECT_THAT(seen_, ElementsAre(Value(Value::List{2, "original"})));
}

TEST(Properties, OfACategoryAreNotExported) {
  Extend(kHolder).Property<int>("secret", {.dynamic = true});
  EXPECT_EQ(kHolder.FlagsOf("secret") & kExported, 0);
}

TEST(Properties, OptionsThatCouldNotTakeEffectAreRefused) {
  struct Child {
    Ref parent;
  };
  EXPECT_ERROR(kMisuse, "cannot be weak",
               Define<Child>(FreshName())
                   .Property("parent", &Child::parent, {.ownership = Ownership::kWeak}));
  EXPECT_ERROR(kMisuse, "a category", Extend(kHolder).Calls(Concurrency::kConcurrent));
}

TEST(Ivars, OneThatASubclassHidesCanStillBeReached) {
  const Class base = Define(FreshName()).Ivar<int>("n");
  const Class child = Define(FreshName(), base).Ivar<int>("n");
  const Ref object = child.Send<Ref, "new">();
  base.FindIvar("n").value().In<int>(object) = 1;
  EXPECT_EQ(child.FindIvar("n").value().In<int>(object), 0);
}

}  // namespace
}  // namespace objwire
