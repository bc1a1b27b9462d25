#include "objwire/client/io/timers.h"

#include <gmock/gmock.h>

#include "objwire/client/io/signal.h"
#include "objwire/tests/simulation/world/world.h"

namespace objwire::io {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

TEST(Timers, RunInOrderOfTimeThenOfAddingUnlessCancelled) {
  simulation::World world(1);
  const Clock::time_point start = Now();
  std::vector<Clock::duration> alarms;
  std::vector<int> ran;
  Timers timers([&](Clock::time_point time) { alarms.push_back(time - start); });
  timers.Add(start + 2s, [&] { ran.push_back(2); });
  timers.Add(start + 2s, [&] { ran.push_back(3); });
  const Timers::Id cancelled = timers.Add(start + 1s, [&] { ran.push_back(0); });
  timers.Add(start + 1s, [&] { ran.push_back(1); });
  timers.Add(start + 9s, [&] { ran.push_back(9); });
  timers.Cancel(cancelled);
  world.Advance(2s);
  timers.RunDue();
  EXPECT_THAT(ran, ElementsAre(1, 2, 3));
  EXPECT_THAT(alarms, ElementsAre(2s, 1s, 9s));
}

TEST(Signal, WaitEndsWithItsConditionItsDeadlineOrAStop) {
  simulation::World world(1);
  const auto scheduler = world.MakeScheduler(1);
  const Clock::time_point start = Now();
  Signal signal;
  bool changed = false;
  world.StartThread([&] {
    changed = true;
    signal.Notify();
  });
  EXPECT_TRUE(signal.WaitUntil(*scheduler, [&] { return changed; }, start + 1h));

  const auto never = [] { return false; };
  std::stop_source stop;
  world.StartThread([&] { stop.request_stop(); });
  EXPECT_FALSE(signal.WaitUntil(*scheduler, never, start + 1h, stop.get_token()));
  EXPECT_EQ(Now(), start);
  EXPECT_FALSE(signal.WaitUntil(*scheduler, never, start + 1h));
  EXPECT_EQ(Now(), start + 1h);
}

}  // namespace
}  // namespace objwire::io
