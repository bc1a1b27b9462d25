#include <future>
#include <thread>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

Log& Startup() {
  static Log log;
  return log;
}

auto Note(Log& log, const char* text) {
  return [&log, text] { log.emplace_back(text); };
}

// In the worst order: a category, then a subclass, then the class that both need.
const Class kEarlyCategory = Extend("LateBase").ClassMethod("load", Note(Startup(), "category"));
const Class kEarlyChild =
    Define("EarlyChild", "LateBase").ClassMethod("load", Note(Startup(), "child"));
const Class kSilentChild = Define("SilentChild", "LateBase");
const Class kLateBase = Define("LateBase")
                            .ClassMethod("load", Note(Startup(), "base"))
                            .ClassMethod("initialize", Note(Startup(), "initialize"));
const Log kBeforeMain = Startup();

TEST(Load, RunsOnceBeforeMainAndIsNotInherited) {
  EXPECT_THAT(kBeforeMain, ::testing::UnorderedElementsAre("base", "category", "child"));
}

TEST(Load, SuperclassLoadsFirstWhateverTheDefinitionOrder) {
  EXPECT_EQ(kBeforeMain.at(0), "base");
  EXPECT_EQ(kEarlyChild.superclass(), kLateBase);
}

TEST(Load, TriggersInitializeOnlyThroughASend) {
  Log log;
  Define("QuietLoad")
      .ClassMethod("load", Note(log, "load"))
      .ClassMethod("initialize", Note(log, "initialize"));
  EXPECT_THAT(log, ElementsAre("load"));
  Define("TalkativeLoad")
      .ClassMethod("initialize", Note(log, "initialize"))
      .ClassMethod("load", [&log](Self self) { log.push_back(ToString(self.ref())); });
  EXPECT_THAT(log, ElementsAre("load", "initialize", "TalkativeLoad"));
}

class Initialize : public ::testing::Test {
 protected:
  Class Logging(const std::string& name, ClassName superclass = {}) {
    return Define(name, std::move(superclass))
        .Method("work", [] { return 1; })
        .ClassMethod("initialize", [this](Self self) { log_.emplace_back(self.cls().name()); });
  }
  Log log_;
};

TEST_F(Initialize, RunsOncePerClassJustBeforeTheFirstSendSuperclassFirst) {
  const Class child = Logging("Child", Logging("Parent"));
  EXPECT_THAT(log_, ElementsAre());
  child.Send<Ref, "new">().Send<int, "work">();
  child.Send<Ref, "new">();
  EXPECT_THAT(log_, ElementsAre("Parent", "Child"));
}

TEST_F(Initialize, IsNotTriggeredByFindingOrReadingAClass) {
  Logging("Read");
  EXPECT_EQ(Class::Find("Read").Methods().size(), 1U);
  EXPECT_GT(Class::Find("Read").instance_size(), 0U);
  EXPECT_THAT(log_, ElementsAre());
}

TEST_F(Initialize, IsNotTriggeredByAskingWhetherInstancesRespond) {
  const Class cls = Logging("Asked");
  EXPECT_TRUE(cls.InstancesRespondTo("work"));
  EXPECT_FALSE(cls.InstancesRespondTo("play"));
  EXPECT_THAT(log_, ElementsAre());
}

TEST_F(Initialize, IsTriggeredByFetchingAnImp) {
  EXPECT_TRUE(Logging("Fetched").ImpFor("work"));
  EXPECT_THAT(log_, ElementsAre("Fetched"));
}

TEST_F(Initialize, InheritedOneRunsAgainWithTheSubclassAsSelf) {
  Define("Heir", Logging("Testator")).Register().Send<Ref, "new">();
  EXPECT_THAT(log_, ElementsAre("Testator", "Heir"));
}

TEST_F(Initialize, CategoryReplacesTheClasssOwn) {
  const Class cls = Logging("Replaced");
  Extend(cls).ClassMethod("initialize", Note(log_, "category"));
  cls.Send<Ref, "new">();
  EXPECT_THAT(log_, ElementsAre("category"));
}

TEST_F(Initialize, InitializingThreadMayMessageTheClass) {
  int seen = 0;
  const Class cls =
      Define("Reentrant")
          .ClassMethod("answer", [] { return 42; })
          .ClassMethod("initialize", [&seen](Self self) { seen = self.Send<int, "answer">(); });
  cls.Send<int, "answer">();
  EXPECT_EQ(seen, 42);
}

// `other` is sent `ready` from a second thread while `initialize` of the named class is running.
bool SecondThreadSeesInitializeFinished(const char* name, const char* other) {
  auto finished = std::make_shared<std::atomic<bool>>(false);
  std::future<bool> second;
  Define(name)
      .ClassMethod("ready", [finished] { return finished->load(); })
      .ClassMethod("initialize", [&, finished](Self self) {
        if (self.cls().name() != name) return;
        Class::Find(other).Send<bool, "ready">();
        second = std::async(std::launch::async,
                            [other] { return Class::Find(other).Send<bool, "ready">(); });
        // It must not return, so there is no condition to wait for.
        EXPECT_EQ(second.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
        *finished = true;
      });
  if (std::string_view(name) != other) Define(other, name);
  Class::Find(name).Send<bool, "ready">();
  return second.get();
}

TEST_F(Initialize, OtherThreadsWaitEvenOnASelectorThatTheInitializerSent) {
  EXPECT_TRUE(SecondThreadSeesInitializeFinished("Slow", "Slow"));
}

TEST_F(Initialize, SubclassInitializedFromItsSuperclassIsNotReadyBeforeIt) {
  EXPECT_TRUE(SecondThreadSeesInitializeFinished("Cluster", "Member"));
}

TEST_F(Initialize, ExceptionReachesTheSenderAndTheClassCountsAsInitialized) {
  const Class cls = Define("Throwing")
                        .ClassMethod("initialize", [] { throw std::runtime_error("no"); })
                        .ClassMethod("answer", [] { return 42; });
  EXPECT_THROW((cls.Send<int, "answer">()), std::runtime_error);
  EXPECT_EQ(std::async(std::launch::async, [cls] { return cls.Send<int, "answer">(); }).get(), 42);
  EXPECT_EQ((cls.Send<int, "answer">()), 42);
}

}  // namespace
}  // namespace objwire
