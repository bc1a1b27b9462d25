#include <unistd.h>

#include "objwire/client/access/gate.h"
#include "objwire/client/access/pattern.h"
#include "objwire/tests/support/errors.h"

namespace objwire::access {
namespace {

Rights Granting(const std::vector<std::pair<Action, const char*>>& grants) {
  wire::Rights description;
  description.set_restricted(true);
  for (const auto& [action, name] : grants) {
    wire::Rights::Grant& grant = *description.add_grants();
    grant.set_action(action);
    grant.set_name(name);
  }
  return Rights(description);
}

TEST(Patterns, OverlapIfSomeNameMatchesBoth) {
  EXPECT_TRUE(PatternsOverlap("lab.*.door", "*.north.*"));
  EXPECT_TRUE(PatternsOverlap("lab.**", "*.a.b"));
  EXPECT_FALSE(PatternsOverlap("lab.**", "lab"));
  EXPECT_FALSE(PatternsOverlap("lab.*", "lab.a.b"));
  EXPECT_FALSE(PatternsOverlap("lab.*", "office.**"));
}

TEST(Rights, NodeIsShownOnlyTheGrantsOnNamesThatItMayPublish) {
  const Rights owner = Granting({{wire::Rights::CALL, "lab.*"}, {wire::Rights::CALL, "office"}});
  EXPECT_EQ(owner.ShownTo(Granting({{wire::Rights::LOOKUP, "**"}})).grants_size(), 0);
  const wire::Rights shown = owner.ShownTo(Granting({{wire::Rights::PUBLISH, "lab.scope"}}));
  ASSERT_EQ(shown.grants_size(), 1);
  EXPECT_EQ(shown.grants(0).name(), "lab.*");
  EXPECT_TRUE(shown.restricted());
}

TEST(Gate, WrongTokenIsRefusedEvenFromAUnixUserWhoNeedsNone) {
  const Gate with_tokens({.tokens = {{"ci", "secret"}}}, {});
  EXPECT_THAT(with_tokens.Admit({.user = geteuid(), .user_name = std::string("me")})->identity(),
              "user:me");
  EXPECT_EQ(with_tokens.Admit({.user = geteuid(), .token = DigestOf("secret")})->identity(),
            "token:ci");
  const Credentials wrong{.user = geteuid(), .token = DigestOf("stale")};
  EXPECT_ERROR(kDenied, "the token is wrong", with_tokens.Admit(wrong));
  // A token that is meant for another broker does no harm where none is known.
  EXPECT_THAT(Gate({}, {}).Admit(wrong)->identity(), ::testing::StartsWith("user:"));
}

}  // namespace
}  // namespace objwire::access
