#include "objwire/tests/simulation/simulation.h"

#include <gmock/gmock.h>

#include "objwire/tests/simulation/ledger.h"

namespace objwire::simulation {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Simulation, KeepsEveryPromise) {
  int in_memory = 0;
  for (std::uint64_t seed = 1; seed <= 2000; ++seed) {
    const Outcome outcome = Simulate(seed);
    ASSERT_THAT(outcome.violations, IsEmpty()) << "./dev simulate --seed " << seed;
    in_memory += outcome.reached_shared_memory ? 1 : 0;
  }
  EXPECT_GT(in_memory, 10);
}

TEST(Simulation, SeedReplaysExactly) {
  std::vector<std::uint64_t> digests;
  digests.reserve(200);
  for (std::uint64_t seed = 0; seed < 200; ++seed) digests.push_back(Simulate(seed).digest);
  for (std::uint64_t seed = 200; seed-- > 0;)
    ASSERT_EQ(Simulate(seed).digest, digests[seed]) << seed;
  EXPECT_NE(digests[0], digests[1]);
}

TEST(Ledger, CatchesEachBrokenPromise) {
  Ledger ledger(true);
  const Error refused(Code::kGone, "refused");
  const auto send = [&ledger](bool oneway = false) { return ledger.Sent({"call", 1, oneway}); };
  const Ledger::Id first = send();
  const Ledger::Id second = send();
  ledger.Started(second, 1, true, "");
  ledger.Started(first, 1, true, "");
  ledger.Started(first, 2, true, "");
  ledger.Ended(first, &refused);
  ledger.Ended(send(), nullptr);
  ledger.Delivered(send(true));
  ledger.Updated(1, 1, false);
  ledger.Updated(1, 3, true);
  ledger.Updated(1, 5, false);
  ledger.Close();
  EXPECT_THAT(ledger.violations(),
              ElementsAre(HasSubstr("ran twice"), HasSubstr("without running"),
                          HasSubstr("from 3 to 5, without a gap"), HasSubstr("overtaken"),
                          HasSubstr("says that it did not"), HasSubstr("never ended"),
                          HasSubstr("was lost")));
}

}  // namespace
}  // namespace objwire::simulation
