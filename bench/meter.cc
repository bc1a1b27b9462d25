#include "objwire/bench/meter.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <format>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace objwire::bench {
namespace {

constexpr std::chrono::milliseconds kWarmUp{250};

std::int64_t FieldOf(const std::filesystem::path& status, const std::string& key) {
  std::ifstream file(status);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size()));
  }
  return 0;
}

}  // namespace

std::string Figures(std::initializer_list<std::pair<const char*, double>> figures) {
  std::string members;
  for (const auto& [name, number] : figures)
    members += std::format(R"({}"{}":{:.3f})", members.empty() ? "" : ",", name, number);
  return members;
}

double RateOf(const std::function<double()>& total, double seconds) {
  std::this_thread::sleep_for(kWarmUp);
  const double before = total();
  const Time start = Now();
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return (total() - before) / SecondsSince(start);
}

double CpuSeconds(const std::vector<pid_t>& processes) {
  double total = 0;
  for (const pid_t process : processes) {
    clockid_t clock = 0;
    timespec used{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
      throw std::runtime_error("a measured process has gone");
    total += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  }
  return total;
}

std::int64_t StatusField(pid_t process, const std::string& key) {
  return FieldOf("/proc/" + std::to_string(process) + "/status", key);
}

Meter::Meter(double seconds, std::vector<pid_t> others)
    : length_(seconds),
      processes_(std::move(others)),
      phase_ends_(Now() + kWarmUp),
      histogram_(Bucket(UINT64_MAX) + 1) {
  processes_.push_back(getpid());
}

bool Meter::Advance(Time now) {
  if (phase_ == Phase::kWarming) {
    phase_ = Phase::kMeasuring;
    switches_at_start_ = ContextSwitches();
    cpu_at_start_ = 1e6 * CpuSeconds(processes_);
    start_ = Now();
    phase_ends_ = start_ + std::chrono::duration_cast<Time::duration>(length_);
    return true;
  }
  if (std::exchange(phase_, Phase::kOver) == Phase::kOver) return false;
  const auto calls = static_cast<double>(calls_);
  const double cpu = 1e6 * CpuSeconds(processes_) - cpu_at_start_;
  std::ostringstream out;
  out << std::fixed << std::setprecision(0) << R"("calls_per_s":)"
      << calls / std::chrono::duration<double>(now - start_).count() << std::setprecision(3)
      << R"(,"p50_us":)" << PercentileMicroseconds(0.5) << R"(,"p99_us":)"
      << PercentileMicroseconds(0.99) << R"(,"cpu_us_per_call":)" << cpu / calls
      << R"(,"switches_per_call":)"
      << static_cast<double>(ContextSwitches() - switches_at_start_) / calls;
  report_ = out.str();
  return false;
}

double Meter::PercentileMicroseconds(double fraction) const {
  std::size_t bucket = 0;
  for (std::int64_t seen = histogram_[0];
       static_cast<double>(seen) < fraction * static_cast<double>(samples_);)
    seen += histogram_[++bucket];
  const std::size_t shift = bucket < 512 ? 0 : bucket / 256 - 1;
  return static_cast<double>((bucket - shift * 256) << shift) / 1e3;
}

std::int64_t Meter::ContextSwitches() const {
  std::int64_t total = 0;
  for (const pid_t process : processes_) {
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task")) {
      total += FieldOf(task.path() / "status", "voluntary_ctxt_switches:") +
               FieldOf(task.path() / "status", "nonvoluntary_ctxt_switches:");
    }
  }
  return total;
}

}  // namespace objwire::bench
