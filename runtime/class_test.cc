#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

struct Animal {
  std::string Sound() const { return "..."; }
  int legs = 4;
};
struct Tag {
  double weight = 1;
};
// Animal is not at the start of a Dog.
struct Dog : Tag, Animal {};

const Class kAnimal = Define<Animal>("Animal")
                          .Method("sound", &Animal::Sound)
                          .Method("legs", [](const Animal& animal) { return animal.legs; })
                          .Method("which", [](Self self) { return self.selector(); })
                          .Method("me", [](Self self) { return self.ref(); })
                          .ClassMethod("receiver", [](Self self) { return self.ref(); })
                          .ClassMethod("kingdom", [] { return "animals"; });
const Class kDog =
    Define<Dog, Animal>("Dog")
        .Method("sound", [](Self self) { return "woof" + self.Super<std::string, "sound">(); })
        .Method("weight", [](const Dog& dog) { return dog.weight; })
        .Method("me", [](Self self) { return self.Super<Ref, "me">(); })
        .ClassMethod("kingdom",
                     [](Self self) { return self.Super<std::string, "kingdom">() + "!"; });
const Class kPuppy = Define("Puppy", kDog);

TEST(Classes, IsaLeadsFromInstanceToClassToItsOwnMetaclass) {
  EXPECT_EQ(New<Dog>().GetClass(), kDog);
  EXPECT_EQ(Ref(kDog).GetClass(), kDog.metaclass());
  EXPECT_NE(kDog.metaclass(), kAnimal.metaclass());
  EXPECT_TRUE(kDog.metaclass().is_metaclass());
  EXPECT_EQ(kDog.metaclass().name(), "Dog");
}

TEST(Classes, EveryMetaclassIsAnInstanceOfTheRootMetaclass) {
  const Class root_meta = Class::Root().metaclass();
  for (const Class cls : {kPuppy, kAnimal, Class::Root()})
    EXPECT_EQ(cls.metaclass().metaclass(), root_meta);
}

TEST(Classes, MetaclassChainParallelsClassChainAndEndsAtTheRootClass) {
  EXPECT_EQ(kDog.superclass(), kAnimal);
  EXPECT_EQ(kDog.metaclass().superclass(), kAnimal.metaclass());
  EXPECT_FALSE(Class::Root().superclass());
  EXPECT_EQ(Class::Root().metaclass().superclass(), Class::Root());
}

TEST(Classes, ClassObjectsAnswerOnlyTheRootsInstanceMethods) {
  Extend(Class::Root()).Method("rootOnly", [] { return 7; });
  EXPECT_EQ((kDog.Send<int, "rootOnly">()), 7);
  EXPECT_ERROR(kNoSuchSelector, "+[Dog sound]", kDog.Send<std::string, "sound">());
}

TEST(Classes, SelfInAClassMethodIsTheReceivingClass) {
  EXPECT_EQ((kPuppy.Send<Class, "receiver">()), kPuppy);
  EXPECT_EQ((kPuppy.Send<Class, "class">()), kPuppy);
  EXPECT_EQ((New<Dog>().Send<Class, "class">()), kDog);
}

TEST(Selectors, EqualNamesGiveOneSelectorAndTheNameIsCopied) {
  std::string name = "copied:name:";
  const Selector selector(name);
  name.assign(name.size(), 'x');
  EXPECT_EQ(selector, Selector("copied:name:"));
  EXPECT_EQ(selector.name(), "copied:name:");
  EXPECT_NE(selector, Selector("copied:name"));
  EXPECT_FALSE(Selector::Find("never interned"));
}

TEST(Classes, QueriesOnNilGiveNilOrZero) {
  EXPECT_FALSE(Ref().GetClass());
  EXPECT_FALSE(Class().superclass());
  EXPECT_EQ(Class().instance_size(), 0U);
  EXPECT_FALSE(Class().FindMethod("sound"));
  EXPECT_FALSE(Class().ImpFor("sound"));
}

TEST(Sending, NearestMethodRunsAndGetsTheSelectorAsDoesItsImp) {
  const Ref puppy = kPuppy.Send<Ref, "new">();
  EXPECT_EQ((puppy.Send<std::string, "sound">()), "woof...");
  EXPECT_EQ((puppy.Send<Selector, "which">()), Selector("which"));
  EXPECT_EQ(kPuppy.ImpFor("which").Call<Selector>(puppy, "other"), Selector("other"));
  EXPECT_ERROR(kMisuse, "works on a", kDog.ImpFor("weight").Call<double>(New<Animal>(), "weight"));
}

TEST(Sending, NilEvaluatesArgumentsAndReturnsZero) {
  int evaluated = 0;
  EXPECT_EQ((Ref().Send<int, "add:">(++evaluated)), 0);
  EXPECT_EQ(evaluated, 1);
  EXPECT_EQ((Ref().Send<double, "x">()), 0.0);
  EXPECT_EQ((Ref().Send<int*, "x">()), nullptr);
  EXPECT_EQ((Ref().Send<std::pair<int, double>, "x">()), std::pair(0, 0.0));
  EXPECT_EQ((Ref().SendAsync<int, "x">().Get()), 0);
}

TEST(Sending, SuperStartsAboveTheDefiningClassAndKeepsSelf) {
  const Ref puppy = kPuppy.Send<Ref, "new">();
  EXPECT_EQ((puppy.Send<Ref, "me">()), puppy);
  EXPECT_EQ((kPuppy.Send<std::string, "kingdom">()), "animals!");
}

TEST(Sending, InheritedMethodsFindABaseThatIsNotFirst) {
  const Ref dog = New<Dog>();
  dog.If<Dog>()->legs = 3;
  EXPECT_EQ((dog.Send<int, "legs">()), 3);
  EXPECT_EQ(dog.If<Animal>(), static_cast<Animal*>(dog.If<Dog>()));
  EXPECT_EQ(New<Animal>().If<Dog>(), nullptr);
}

const Ref kTyped =
    Define("Typed")
        .Method("narrow:", [](std::int8_t number) { return number; })
        .Method("half:", [](double number) { return number / 2; })
        .Method("large", [] { return std::int64_t{1} << 40; })
        .Method("join:and:and:", [](const std::string& a, std::string_view b,
                                    const char* c) { return a + std::string(b) + c; })
        .Method("addressOf:",
                [](const std::string& text) { return reinterpret_cast<std::uintptr_t>(&text); })
        .Method("sum:",
                [](const std::vector<std::int64_t>& items) { return items.at(0) + items.at(1); })
        .Method("apply:", [](const std::function<int(int)>& function) { return function(20); })
        .LocalMethod("append:", [](Log& log) { log.emplace_back("added"); })
        .Register()
        .Send<Ref, "new">();

TEST(Signatures, IntegerWidthsAreRangeChecked) {
  EXPECT_EQ((kTyped.Send<long long, "narrow:">(-128)), -128);
  EXPECT_ERROR(kBadArguments, "128 does not fit int8", kTyped.Send<int, "narrow:">(128));
  EXPECT_ERROR(kBadArguments, "does not fit int8", kTyped.Send<int, "narrow:">(UINT64_MAX));
  EXPECT_ERROR(kBadArguments, "does not fit int32", kTyped.Send<int, "large">());
}

TEST(Signatures, StringKindsMixAndAStringIsNotCopied) {
  const std::string text = "long enough to live on the heap";
  EXPECT_EQ(
      (kTyped.Send<std::string, "join:and:and:">("a", std::string("b"), std::string_view("cd", 1))),
      "abc");
  EXPECT_EQ((kTyped.Send<std::uintptr_t, "addressOf:">(text)),
            reinterpret_cast<std::uintptr_t>(&text));
}

TEST(Signatures, OtherMismatchesConvertWithoutLossOrShowBothSignatures) {
  EXPECT_EQ((kTyped.Send<int, "half:">(4)), 2);
  EXPECT_EQ((kTyped.Send<int, "sum:">(std::vector<short>{1, 2})), 3);
  EXPECT_ERROR(kBadArguments, "(double) -> double but was sent as (string) -> double",
               kTyped.Send<double, "half:">("four"));
  EXPECT_ERROR(kBadArguments, "1.5 does not fit", kTyped.Send<int, "half:">(3));
  EXPECT_ERROR(kBadArguments, "does not fit double",
               kTyped.Send<double, "half:">((std::int64_t{1} << 53) + 1));
}

TEST(Signatures, LambdasReferencesAndRunTimeSelectorsPass) {
  EXPECT_EQ((kTyped.Send<int, "apply:">([](int n) { return n + 1; })), 21);
  EXPECT_EQ((kTyped.Send<int, "apply:">([](double n) { return n * 2; })), 40);
  Log log;
  kTyped.Send<void, "append:">(std::ref(log));
  EXPECT_THAT(log, ElementsAre("added"));
  EXPECT_EQ(kTyped.Send(Message<double(double)>(std::string("half:")), 5), 2.5);
  EXPECT_EQ(kTyped.Perform("half:", {5}), Value(2.5));
  EXPECT_ERROR(kBadArguments, "one argument for each colon", kTyped.Perform("half:", {}));
}

TEST(Definitions, FaultsAreNamed) {
  EXPECT_ERROR(kMisuse, "one colon for each argument",
               Define("Colons").Method(Selector("a:b:"), [](int) {}).Register());
  EXPECT_FALSE(Class::Find("Colons"));
  EXPECT_ERROR(kMisuse, "defined twice", Define("Twice").Method("a", [] {}).Method("a", [] {}));
  EXPECT_ERROR(kMisuse, "argument names",
               Define("Names").Method("a:", [](int) {}, {"x", "y", "z"}));
  EXPECT_ERROR(kMisuse, "has a class already", Define<Dog>("SecondDog").Register());
  EXPECT_ERROR(kMisuse, "has no class yet", New<Tag>());
}

TEST(Exports, WhatDefineListsIsExportedAndNothingElse) {
  const Class cls = Define("Exporting")
                        .Method("open", [] {})
                        .LocalMethod("own", [] {})
                        .Method("init", [](Self self) { return self.ref(); });
  Extend(cls).Method("added", [] {}).Method("marked", [] {}, {}, kExported).Method("open", [] {});
  cls.ReplaceMethod("open", [] {});
  Log exported;
  for (const char* name :
       {"open", "own", "init", "added", "marked", "description", "dealloc", "valueForKey:"}) {
    if ((cls.FlagsOf(name) & kExported) != 0) exported.emplace_back(name);
  }
  EXPECT_THAT(exported, ElementsAre("open", "marked"));
}

struct Shape {
  virtual ~Shape() = default;
  virtual int Corners() const { return 0; }
};
struct Square : Shape {
  int Corners() const override { return 4; }
};

struct Unusual {
  static void* operator new(std::size_t size) { return ::operator new(size); }
  static void operator delete(void* memory) { ::operator delete(memory); }
  int Qualified() const& noexcept { return 1; }
  const char* label = "fixed";
};

TEST(Definitions, TakeTheFormsThatOrdinaryClassesHave) {
  Define<Unusual>("Unusual")
      .Method("qualified", &Unusual::Qualified)
      .Property("label", &Unusual::label)
      .LocalMethod("boxes", [] { return std::vector<std::unique_ptr<int>>(2); })
      .LocalMethod("feed:",
                   [](const std::function<int(std::unique_ptr<int>)>& eat) {
                     return eat(std::make_unique<int>(3));
                   })
      .LocalMethod("corners:", [](const Shape& shape) { return shape.Corners(); });
  const Ref object = New<Unusual>();
  EXPECT_EQ((object.Send<int, "qualified">()), 1);
  EXPECT_ERROR(kNoSuchSelector, "read-only", object.Set("label", "would dangle"));
  EXPECT_EQ((object.Send<std::vector<std::unique_ptr<int>>, "boxes">().size()), 2U);
  EXPECT_EQ((object.Send<int, "feed:">([](std::unique_ptr<int> box) { return *box; })), 3);
  const Square square;
  const Shape& shape = square;
  EXPECT_EQ((object.Send<int, "corners:">(shape)), 4);
  EXPECT_ERROR(kBadArguments, "converts to no other type", object.Send<double, "corners:">(shape));
}

TEST(Signatures, DurationsNeverGainOrLoseAUnit) {
  using std::chrono::milliseconds;
  const Ref object = Define("Timed")
                         .Method("wait:", [](milliseconds time) { return time.count(); })
                         .Register()
                         .Send<Ref, "new">();
  EXPECT_EQ((object.Send<int, "wait:">(std::chrono::seconds(2))), 2000);
  EXPECT_ERROR(kBadArguments, "unit would be a guess", object.Send<int, "wait:">(5'000'000));
  EXPECT_ERROR(kBadArguments, "unit would be a guess",
               kTyped.Send<int, "sum:">(std::vector<milliseconds>(2)));
}

TEST(Definitions, FaultyOneThatWaitedSparesTheSoundOnes) {
  bool loaded = false;
  Extend("Awaited").Method("n", [] { return "text"; });
  Define("AwaitedHeir", "Awaited");
  EXPECT_ERROR(kMisuse, "cannot become",
               Define("Awaited")
                   .Method("n", [] { return 1; })
                   .ClassMethod("load", [&loaded] { loaded = true; })
                   .Register());
  EXPECT_TRUE(loaded && Class::Find("AwaitedHeir"));
  EXPECT_ERROR(kMisuse, "metaclass", Extend(kDog.metaclass()).Register());
}

TEST(Wrapping, ObjectFirstSeenAsItsBaseKeepsItsIdentityAsTheSubclass) {
  const auto dog = std::make_shared<Dog>();
  const Ref as_animal = Wrap(std::shared_ptr<Animal>(dog));
  EXPECT_EQ(Wrap(dog), as_animal);
  EXPECT_EQ(as_animal.If<Dog>(), dog.get());
}

}  // namespace
}  // namespace objwire
