#include "objwire/runtime/runtime.h"
#include "objwire/runtime/testdata/family.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using Log = std::vector<std::string>;

using testing::FreshName;

const Protocol kReadable = Protocol::Define(
    "Readable", {Requirement::Of<int()>("read"), Requirement::Of<int()>("peek", Need::kOptional),
                 Requirement::Of<Ref()>("open", Need::kRequired, Level::kClass),
                 Requirement::Of<void(int)>("tune:", Need::kOptional, Level::kClass)});
const Protocol kStream = Protocol::Define("Stream", {}, {kReadable});

using Protocols = testing::Family;

TEST_F(Protocols, ConformToThemselvesAndAncestorsAndAdoptingOneAdoptsThose) {
  EXPECT_TRUE(kStream.ConformsTo(kStream) && kStream.ConformsTo(kReadable));
  EXPECT_FALSE(kReadable.ConformsTo(kStream));
  EXPECT_TRUE(Define(FreshName()).Adopts(kStream).Register().Adopts(kReadable));
  EXPECT_EQ(Protocol::Find("Stream"), kStream);
}

TEST_F(Protocols, ConformanceIsDeclaredCanBeAddedAndNotTwice) {
  EXPECT_FALSE(a_base_.ConformsTo(kStream));
  EXPECT_TRUE(base_.AddProtocol(kStream));
  EXPECT_FALSE(base_.AddProtocol(kStream));
  EXPECT_TRUE(a_base_.ConformsTo(kStream));
  EXPECT_FALSE(a_base_.RespondsTo("read"));
}

TEST_F(Protocols, AdoptsIgnoresSuperclassesButConformsToAndIsKindOfWalkThem) {
  base_.AddProtocol(kStream);
  EXPECT_FALSE(child_.Adopts(kStream));
  EXPECT_TRUE(a_child_.ConformsTo(kReadable) && Ref(child_).ConformsTo(kReadable));
  EXPECT_TRUE((a_grandchild_.Send<bool, "isKindOfClass:">(base_)));
  EXPECT_FALSE(a_base_.IsKindOf(child_));
}

TEST_F(Protocols, KeepFourSeparateLists) {
  Log names;
  for (const Level level : {Level::kInstance, Level::kClass}) {
    for (const Need need : {Need::kRequired, Need::kOptional}) {
      for (const Requirement& method : kReadable.Methods(need, level))
        names.push_back(method.selector.name());
    }
  }
  EXPECT_THAT(names, ElementsAre("read", "peek", "open", "tune:"));
}

TEST_F(Protocols, LookingUpOneMethodSearchesInheritedProtocols) {
  EXPECT_TRUE(kStream.Methods(Need::kOptional, Level::kClass).empty());
  EXPECT_EQ(
      Encoding(*kStream.FindMethod("tune:", Need::kOptional, Level::kClass).value().signature),
      "v@:i");
  EXPECT_FALSE(kStream.FindMethod("tune:", Need::kRequired, Level::kClass));
}

}  // namespace
}  // namespace objwire
