#include <thread>

#include "objwire/runtime/runtime.h"
#include "objwire/runtime/testdata/family.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

using testing::FreshName;
using testing::ValueOf;

Ref NewObject() { return Class::Root().Send<Ref, "new">(); }

struct Tracked {
  Tracked() = default;
  explicit Tracked(Log* into) : log(into) {}
  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;
  virtual ~Tracked() {
    if (log != nullptr) log->emplace_back("destructor");
  }
  Log* log = nullptr;
  int number = 7;
};
struct alignas(64) Aligned : Tracked {
  using Tracked::Tracked;
};

const Class kTracked =
    Define<Tracked>("Tracked").Ivar<int>("extra").Method("dealloc", [](Tracked& self) {
      if (self.log != nullptr) self.log->emplace_back("base dealloc");
    });
const Class kAligned =
    Define<Aligned, Tracked>("Aligned").Method("dealloc", [](Self self, Aligned& instance) {
      if (instance.log != nullptr) instance.log->emplace_back("subclass dealloc");
      self.Super<void, "dealloc">();
    });

// An object that runs `action(self)` in its dealloc.
Ref OnDealloc(std::function<void(Self)> action) {
  return Define(FreshName()).Method("dealloc", std::move(action)).Register().Send<Ref, "new">();
}

TEST(Lifetime, NewInstancesAreConstructedWithIvarsValueInitialized) {
  const Ref object = New<Aligned>();
  EXPECT_EQ(object.If<Tracked>()->number, 7);
  EXPECT_EQ(kAligned.FindIvar("extra").value().In<int>(object), 0);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(object.If<Aligned>()) % 64, 0U);
}

TEST(Lifetime, LastReleaseRunsDeallocOnceSubclassFirst) {
  Log log;
  Ref first = New<Aligned>(&log);
  Ref second = first;
  first = nullptr;
  EXPECT_THAT(log, ElementsAre());
  second = nullptr;
  EXPECT_THAT(log, ElementsAre("subclass dealloc", "base dealloc", "destructor"));
}

TEST(Lifetime, InitMaySubstituteAnotherObject) {
  const Ref shared = NewObject();
  EXPECT_EQ((Define(FreshName())
                 .Method("init", [shared] { return shared; })
                 .Register()
                 .Send<Ref, "new">()),
            shared);
}

TEST(Lifetime, OneCppObjectHasOneWrapperOfItsDynamicClass) {
  const std::shared_ptr<Tracked> instance = std::make_shared<Aligned>();
  {
    const Ref wrapper = Wrap(instance);
    EXPECT_EQ(wrapper, Wrap(instance));
    EXPECT_EQ(wrapper.GetClass(), kAligned);
    EXPECT_EQ(wrapper.If<Tracked>(), instance.get());
  }
  EXPECT_EQ(instance.use_count(), 1);
  const Ref made = New<Tracked>();
  EXPECT_EQ(Wrap(made.Share<Tracked>()), made);
}

TEST(WeakReferences, DoNotRetainAndAllReadNilAfterTheLastRelease) {
  Ref object = NewObject();
  const Weak first = object;
  const Weak second = object;
  EXPECT_EQ(first.Lock(), object);
  object = nullptr;
  EXPECT_FALSE(first.Lock() || second.Lock());
}

TEST(WeakReferences, ReadNilInsideDeallocAndOneMadeThereIsNil) {
  Weak earlier;
  Weak made_inside;
  bool ran = false;
  earlier = OnDealloc([&](Self self) {
    made_inside = self.ref();
    ran = !earlier.Lock() && !made_inside.Lock();
  });
  EXPECT_TRUE(ran);
  EXPECT_FALSE(made_inside.Lock());
}

TEST(WeakReferences, LoadRacingTheLastReleaseGivesNilOrALiveObject) {
  for (int round = 0; round < 500; ++round) {
    Ref object = New<Tracked>();
    const std::jthread loader([weak = Weak(object)] {
      while (const Ref alive = weak.Lock()) {
        ASSERT_EQ(alive.If<Tracked>()->number, 7);
      }
    });
    std::this_thread::yield();
    object = nullptr;
  }
}

TEST(WeakReferences, RepointedOneIgnoresItsOldObjectAndCopiesFollow) {
  Ref old = NewObject();
  const Ref current = NewObject();
  Weak weak = old;
  weak = current;
  old = nullptr;
  const Weak copy = weak;
  const Weak moved = std::move(weak);
  EXPECT_EQ(copy.Lock(), current);
  EXPECT_EQ(moved.Lock(), current);
  EXPECT_FALSE(weak.Lock());  // NOLINT(bugprone-use-after-move): that is the behaviour under test.
}

TEST(Associations, ArePerObjectAndKeyUnderEachOwnershipAndNilRemoves) {
  static constexpr std::array<char, 3> kKeys{};
  const Ref owner = NewObject();
  const Ref copy = NewObject();
  Ref value =
      Define(FreshName()).Method("copy", [copy] { return copy; }).Register().Send<Ref, "new">();
  SetAssociated(owner, kKeys.data(), value);
  SetAssociated(owner, &kKeys[1], value, Ownership::kWeak);
  SetAssociated(owner, &kKeys[2], value, Ownership::kCopy);
  value = nullptr;
  EXPECT_TRUE(GetAssociated(owner, &kKeys[1]));
  EXPECT_EQ(GetAssociated(owner, &kKeys[2]), copy);
  EXPECT_FALSE(GetAssociated(copy, kKeys.data()));
  SetAssociated(owner, kKeys.data(), nullptr);
  EXPECT_FALSE(GetAssociated(owner, kKeys.data()) || GetAssociated(owner, &kKeys[1]));
}

TEST(Associations, StayReadableInDeallocAndAreReleasedAfterIt) {
  Log log;
  SetAssociated(OnDealloc([&log](Self self) {
                  log.emplace_back(GetAssociated(self, &log) ? "readable" : "lost");
                }),
                &log, OnDealloc([&log](Self) { log.emplace_back("released"); }));
  EXPECT_THAT(log, ElementsAre("readable", "released"));
}

using RunTimeClasses = testing::Family;

TEST_F(RunTimeClasses, SetClassReturnsTheOldOneAndChangesOnlyThatObjectKeepingIvars) {
  const Class holder = Define(FreshName(), base_).Ivar<std::string>("text");
  const Class louder = Define(FreshName(), holder).Method("value", [] { return 9; });
  const Ref object = holder.Send<Ref, "new">();
  object.Set("text", std::string(50, 'x'));
  EXPECT_EQ(object.SetClass(louder), holder);
  EXPECT_EQ(ValueOf(object), 9);
  EXPECT_EQ(ValueOf(holder.Send<Ref, "new">()), 1);
  EXPECT_EQ(object.Get<std::string>("text").size(), 50U);
  EXPECT_EQ(object.SetClass(base_), louder);
  EXPECT_ERROR(kMisuse, "cannot become", a_base_.SetClass(holder));
  EXPECT_ERROR(kMisuse, "cannot become", a_base_.SetClass(kTracked));
}

TEST_F(RunTimeClasses, PairNeedsAFreeNameIsFoundOnceRegisteredAndInheritsBothKinds) {
  EXPECT_ERROR(kNameTaken, "Tracked", Define("Tracked").Register());
  base_.metaclass().AddMethod("value", [] { return 3; });
  Builder<void> builder = Define("Unregistered", base_);
  EXPECT_FALSE(Class::Find("Unregistered"));
  const Class cls = builder.Register();
  EXPECT_EQ(Class::Find("Unregistered"), cls);
  EXPECT_THAT(Class::All(), ::testing::Contains(cls));
  EXPECT_EQ(ValueOf(cls) + ValueOf(cls.Send<Ref, "new">()), 4);
}

TEST_F(RunTimeClasses, AddingAnIvarRefusesADuplicateAndARegisteredClass) {
  Builder<void> builder = Define(FreshName());
  builder.Ivar<int>("once");
  EXPECT_ERROR(kMisuse, "already has an ivar", builder.Ivar<double>("once"));
  EXPECT_EQ(builder.Register().Ivars().size(), 1U);
  EXPECT_ERROR(kMisuse, "is registered", builder.Ivar<int>("late"));
  EXPECT_ERROR(kMisuse, "a category cannot", Extend(base_).Ivar<int>("late"));
}

TEST_F(RunTimeClasses, DisposingFreesTheNameButNotWhileItIsInUse) {
  const Class cls = Define("Disposable", base_);
  Ref instance = cls.Send<Ref, "new">();
  EXPECT_ERROR(kMisuse, "has instances", cls.Dispose());
  instance = nullptr;
  const Class heir = Define(FreshName(), cls);
  EXPECT_ERROR(kMisuse, "has subclasses", cls.Dispose());
  heir.Dispose();
  cls.Dispose();
  EXPECT_FALSE(Class::Find("Disposable"));
  EXPECT_ERROR(kMisuse, "disposed of", cls.Send<Ref, "new">());
  EXPECT_NE(Define("Disposable").Register(), cls);
}

TEST_F(RunTimeClasses, IvarsFollowTheSuperclasssInOrderEachAligned) {
  const Class above = Define(FreshName()).Ivar<char>("a");
  const Class below = Define(FreshName(), above).Ivar<double>("b").Ivar<short>("c");
  std::size_t end = Class::Root().instance_size();
  for (const char* name : {"a", "b", "c"}) {
    const Ivar ivar = below.FindIvar(name).value();
    EXPECT_GE(ivar.offset, end);
    EXPECT_EQ(ivar.offset % ivar.type->layout.alignment, 0U);
    end = ivar.offset + ivar.type->layout.size;
  }
  EXPECT_LE(end, below.instance_size());
}

TEST_F(RunTimeClasses, IvarListOmitsInheritedOnesButLookupFindsThem) {
  EXPECT_TRUE(kAligned.Ivars().empty());
  const Ivar ivar = kAligned.FindIvar("extra").value();
  EXPECT_EQ(ivar.offset, kTracked.Ivars().at(0).offset);
  EXPECT_EQ(Encoding(*ivar.type), "i");
  EXPECT_ERROR(kMisuse, "not double", ivar.In<double>(New<Tracked>()));
  EXPECT_ERROR(kMisuse, "has no ivar", ivar.In<int>(a_base_));
}

TEST(Lifetime, DisposingOfAClassReleasesItsAssociatedObjects) {
  static const char kKey = 0;
  const Class cls = Define(FreshName());
  int released = 0;
  for (const Class owner : {cls, cls.metaclass()}) {
    // Finding a class takes the runtime's lock, which Dispose must have let go of.
    SetAssociated(owner, &kKey,
                  OnDealloc([&](Self) { released += Class::Find("Object") ? 1 : 0; }));
  }
  EXPECT_EQ(released, 0);
  cls.Dispose();
  EXPECT_EQ(released, 2);
  EXPECT_FALSE(GetAssociated(cls, &kKey));
}

std::string steps;  // A part's letter when it is built, and that in upper case when it goes.
char failing_part = 0;

template <char kLetter>
struct Part {
  Part() {
    if (kLetter == failing_part) throw std::runtime_error("cannot build");
    steps += kLetter;
  }
  ~Part() { steps += static_cast<char>(kLetter - 'a' + 'A'); }
};

// From the root down: an ivar, a C++ object, and two subclasses with an ivar each.
const Class kTop = Define("Top").Ivar<Part<'a'>>("a");
const Class kHolder = Define<Part<'b'>>("Holder", kTop);
const Class kBelow = Define("Below", kHolder).Ivar<Part<'c'>>("c");
const Class kBottom = Define("Bottom", kBelow).Ivar<Part<'d'>>("d");

struct Derived : Part<'b'> {};
const Class kDerived = Define<Derived, Part<'b'>>("Derived").Ivar<Part<'e'>>("e");

class Construction : public ::testing::Test {
 protected:
  Construction() { steps.clear(); }
  ~Construction() override { failing_part = 0; }
};

TEST_F(Construction, GoesFromTheRootDownAndDestructionBackUp) {
  kBottom.Send<Ref, "new">();
  EXPECT_EQ(std::exchange(steps, ""), "abcdDCBA");
  New<Derived>();
  EXPECT_EQ(steps, "abeEBA");
}

TEST_F(Construction, ThatThrowsDestroysWhatWasBuiltInReverse) {
  for (const auto& [part, expected] :
       {std::pair('a', ""), {'b', "aA"}, {'c', "abBA"}, {'d', "abcCBA"}}) {
    failing_part = part;
    EXPECT_THROW((kBottom.Send<Ref, "new">()), std::runtime_error);
    EXPECT_EQ(std::exchange(steps, ""), expected);
  }
}

TEST_F(Construction, OfAWrapperThatThrowsLetsGoOfTheCppObject) {
  const auto instance = std::make_shared<Derived>();
  failing_part = 'e';
  EXPECT_THROW(Wrap(instance), std::runtime_error);
  EXPECT_EQ(instance.use_count(), 1);
  EXPECT_EQ(steps, "baA");
}

struct SelfAware : std::enable_shared_from_this<SelfAware> {};

TEST(Lifetime, SharedPointersKeepTheirOwners) {
  Define<SelfAware>("SelfAware").Method("me", [](SelfAware& self) {
    return self.shared_from_this();
  });
  const Ref object = New<SelfAware>();
  EXPECT_EQ((object.Send<Ref, "me">()), object);
  const auto owner = std::make_shared<Tracked>();
  const std::weak_ptr<Tracked> weak = Wrap(owner).Share<Tracked>();
  EXPECT_EQ(weak.lock(), owner);
}

}  // namespace
}  // namespace objwire
