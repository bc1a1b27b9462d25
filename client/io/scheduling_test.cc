// The parts of ThreadScheduler that decide things, with no threads and no clock.
#include <gmock/gmock.h>

#include <deque>
#include <fstream>

#include "objwire/client/io/cpus.h"
#include "objwire/client/io/ready_tasks.h"
#include "objwire/client/io/spin_policy.h"
#include "objwire/client/io/wait_pattern.h"
#include "objwire/tests/support/process.h"

namespace objwire::io {
namespace {

using namespace std::chrono_literals;

TEST(Paces, AKindIsLongUntilItHasRunAndRecoversFromALostCore) {
  Paces paces;
  EXPECT_EQ(paces.Of(1), Pace::kLong);
  paces.Note(1, 2us);
  paces.Note(2, 50us);
  EXPECT_EQ(paces.Of(1), Pace::kQuick);
  EXPECT_EQ(paces.Of(2), Pace::kBrief);
  paces.Note(1, 1h);
  paces.NoteBlocked(2);
  EXPECT_EQ(paces.Of(1), Pace::kLong);
  EXPECT_EQ(paces.Of(2), Pace::kLong);
  for (int run = 0; run < 2; ++run) paces.Note(1, 2us);
  EXPECT_EQ(paces.Of(1), Pace::kQuick);
}

class Ready : public ::testing::Test {
 protected:
  enum Kind : std::uint8_t { kQuick = 1, kLong };
  struct Named final : Task {
    Task* Run() override { return nullptr; }
    char name = 0;
  };

  void Push(char name, Kind kind, int sequence, Task::Owner owner = Task::Owner::kProgram) {
    Named& task = all_.emplace_back();
    task.name = name;
    task.Label(owner, kind, sequence);
    if (kind == kQuick) paces_.Note(task.kind(), 1us);
    tasks_.Push(&task);
  }
  std::string PopAll(bool program_may_run = true) {
    std::string names;
    while (const Task* task = tasks_.Pop(program_may_run))
      names += static_cast<const Named*>(task)->name;
    return names;
  }

  std::deque<Named> all_;
  Paces paces_;
  ReadyTasks tasks_{paces_};
};

TEST_F(Ready, QuickTaskPassesLongOnesButNotThoseOfItsOwnSequence) {
  Push('A', kLong, 1);
  Push('B', kLong, 1);
  Push('c', kQuick, 1);
  Push('d', kQuick, 2);
  EXPECT_EQ(PopAll(), "dABc");
}

TEST_F(Ready, NodesOwnWorkGoesOnWhileTheProgramsMustWait) {
  Push('a', kQuick, 1);
  Push('N', kLong, 1, Task::Owner::kNode);
  Push('b', kQuick, 1);
  EXPECT_EQ(PopAll(false), "N");
  EXPECT_FALSE(tasks_.MayHaveNext(false));
  EXPECT_EQ(PopAll(), "ab");
}

TEST_F(Ready, QuickTasksStarveNoLongOne) {
  Push('A', kLong, 1);
  for (int i = 0; i < 100; ++i) Push('q', kQuick, 2);
  EXPECT_LT(PopAll().find('A'), 20U);
}

// For each wait of a burst, whether another was expected: "+" or "-".
std::string Burst(WaitPattern& pattern, Clock::time_point& now, int waits,
                  Clock::duration each = 20us) {
  std::string expected;
  now += 1ms;
  for (int i = 0; i < waits; ++i, now += 5us) {
    pattern.NoteBegin(now);
    expected += pattern.expects_another() ? '+' : '-';
    pattern.NoteEnd(now += each);
  }
  return expected;
}

TEST(WaitPattern, LearnsWhichCallEndsATickAndWhenALoopHasNoEnd) {
  WaitPattern pattern;
  Clock::time_point now;
  EXPECT_EQ(Burst(pattern, now, 1), "-");
  EXPECT_EQ(Burst(pattern, now, 5), "-----");
  EXPECT_EQ(Burst(pattern, now, 5), "-+++-");
  EXPECT_EQ(Burst(pattern, now, 12), "-+++-----+++");
  EXPECT_EQ(Burst(pattern, now, 12, 2ms), "------------");
}

// The share of 20,000 waits for which it polls, after as many to learn from. An input comes after
// the first time if it polls, and after the second if it sleeps.
double ShareOfPolling(IdleSpinPolicy& policy, Clock::time_point& now, std::uint64_t& inputs,
                      Clock::duration polling, Clock::duration sleeping) {
  constexpr int kWaits = 20'000;
  int polls = 0;
  for (int wait = -kWaits; wait < kWaits; ++wait) {
    const bool spins = policy.ShouldSpin(++inputs, [&now] { return now; });
    if (spins) policy.NoteSpin(std::min<Clock::duration>(polling - 2us, kLongestSpin + 1us));
    now += spins ? polling : sleeping;
    polls += spins && wait >= 0 ? 1 : 0;
  }
  return static_cast<double>(polls) / kWaits;
}

TEST(IdleSpinPolicy, PollsForAPeerThatWaitsAndNotForOneThatKeepsItsOwnPace) {
  IdleSpinPolicy policy;
  Clock::time_point now;
  std::uint64_t inputs = 0;
  EXPECT_GT(ShareOfPolling(policy, now, inputs, 40us, 50us), 0.98);
  EXPECT_LT(ShareOfPolling(policy, now, inputs, 50us, 50us), 0.06);
  EXPECT_EQ(ShareOfPolling(policy, now, inputs, 3us, 20us), 1);
  EXPECT_LT(ShareOfPolling(policy, now, inputs, 1ms, 1ms), 0.06);
}

class Quota : public ::testing::Test {
 protected:
  void Write(const std::string& file, const char* text) const {
    const std::filesystem::path path = root_.Path(file);
    create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  std::optional<double> Read() const { return ReadCpuQuota(root_.Path()); }

  const testing::TemporaryFolder root_;
};

TEST_F(Quota, IsTheLeastOfAGroupAndThoseAboveIt) {
  EXPECT_EQ(Read(), std::nullopt);
  Write("proc/self/cgroup", "0::/lab/scope\n");
  Write("sys/fs/cgroup/lab/scope/cpu.max", "max 100000\n");
  EXPECT_EQ(Read(), std::nullopt);
  Write("sys/fs/cgroup/lab/cpu.max", "150000 100000\n");
  Write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_EQ(Read(), 1.5);
}

TEST_F(Quota, IsFoundInAContainerWithTheOlderInterface) {
  Write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f2e\n0::/\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Read(), std::nullopt);
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "20000\n");
  EXPECT_EQ(Read(), 0.2);
}

TEST(Cpus, QuotaBoundsTheCoresAndForbidsPollingThatWouldUseItUp) {
  const auto summary = [](Cpus cpus) { return std::pair(cpus.cores, cpus.can_poll); };
  EXPECT_EQ(summary(Cpus::From(64, std::nullopt)), std::pair(std::size_t{64}, true));
  EXPECT_EQ(summary(Cpus::From(64, 0.2)), std::pair(std::size_t{1}, false));
  EXPECT_EQ(summary(Cpus::From(64, 1.5)), std::pair(std::size_t{2}, false));
  EXPECT_EQ(summary(Cpus::From(64, 4)), std::pair(std::size_t{4}, true));
  EXPECT_EQ(summary(Cpus::From(1, 1)), std::pair(std::size_t{1}, true));
}

}  // namespace
}  // namespace objwire::io
