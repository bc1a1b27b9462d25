// Runs one simulation after another, and stops at the first that breaks a promise.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <iostream>

#include "objwire/tests/simulation/simulation.h"

namespace {

// Ready before the run, for a crash to print.
std::string how_to_replay;

void PrintHowToReplay(int signal) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, how_to_replay.data(), how_to_replay.size());
  raise(signal);
}

}  // namespace

int main(int argc, char** argv) {
  std::uint64_t first_seed = 1;
  std::uint64_t count = UINT64_MAX;
  double minutes = 1;
  CLI::App app("Runs objwire's nodes under seeded schedules");
  app.add_option("--seed", first_seed, "The first seed");
  app.add_option("--count", count, "Stop after this many seeds");
  app.add_option("--minutes", minutes, "Stop after this long");
  CLI11_PARSE(app, argc, argv);

  struct sigaction on_crash{};
  on_crash.sa_handler = PrintHowToReplay;
  on_crash.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGABRT, SIGSEGV, SIGALRM}) sigaction(signal, &on_crash, nullptr);

  const auto until = std::chrono::steady_clock::now() + std::chrono::duration<double>(60 * minutes);
  std::uint64_t runs = 0;
  std::uint64_t steps = 0;
  std::uint64_t calls = 0;
  std::uint64_t in_memory = 0;
  for (; runs < count && std::chrono::steady_clock::now() < until; ++runs) {
    const std::uint64_t seed = first_seed + runs;
    how_to_replay = "to replay it: ./dev simulate --seed " + std::to_string(seed) + "\n";
    alarm(60);  // For a run that blocks a real thread, or never stops taking steps.
    const objwire::simulation::Outcome outcome = objwire::simulation::Simulate(seed);
    if (!outcome.violations.empty() || count == 1) std::cerr << outcome.history;
    for (const std::string& violation : outcome.violations)
      std::cerr << "seed " << seed << ": " << violation << '\n';
    if (!outcome.violations.empty()) {
      std::cerr << how_to_replay;
      return 1;
    }
    steps += outcome.steps;
    calls += outcome.calls;
    in_memory += outcome.reached_shared_memory ? 1 : 0;
  }
  std::cout << runs << " schedules from seed " << first_seed << " kept every promise: " << calls
            << " calls in " << steps << " steps; " << in_memory << " ended in shared memory\n";
}
