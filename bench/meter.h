// Counts calls after a warm-up, and reports their rate, latency and cost.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace objwire::bench {

using Time = std::chrono::steady_clock::time_point;
inline Time Now() { return std::chrono::steady_clock::now(); }

inline double SecondsSince(Time start) {
  return std::chrono::duration<double>(Now() - start).count();
}

// The members of a JSON object.
std::string Figures(std::initializer_list<std::pair<const char*, double>> figures);

// How much `total()` grows in a second, after a warm-up.
double RateOf(const std::function<double()>& total, double seconds);

// All that the processes have used so far.
double CpuSeconds(const std::vector<pid_t>& processes);

// A number from /proc/PID/status, such as "VmRSS:".
std::int64_t StatusField(pid_t process, const std::string& key);

// Not thread-safe.
class Meter {
 public:
  // The CPU time of `others` counts along with this process's.
  Meter(double seconds, std::vector<pid_t> others);

  // A call that began at `began` has been answered and checked. Returns false once time is up.
  bool Done(Time began, Time ended = Now(), std::int64_t calls = 1) {
    if (phase_ == Phase::kMeasuring) {
      calls_ += calls;
      ++samples_;
      ++histogram_[Bucket((ended - began).count())];
    }
    return ended < phase_ends_ || Advance(ended);
  }

  // One call in flight: `call(n)` for n = 0, 1, 2...
  template <class Call>
  void Loop(Call call) {
    for (std::int64_t n = 0;; ++n) {
      const Time began = Now();
      call(n);
      if (!Done(began)) return;
    }
  }

  // The members of a JSON object, once time is up.
  const std::string& report() const { return report_; }

 private:
  enum class Phase : std::uint8_t { kWarming, kMeasuring, kOver };

  // 256 buckets to each power of two.
  static std::size_t Bucket(std::uint64_t nanoseconds) {
    const int shift = nanoseconds < 512 ? 0 : 55 - __builtin_clzll(nanoseconds);
    return static_cast<std::size_t>(shift) * 256 + (nanoseconds >> shift);
  }
  bool Advance(Time now);
  double PercentileMicroseconds(double fraction) const;
  std::int64_t ContextSwitches() const;

  const std::chrono::duration<double> length_;
  std::vector<pid_t> processes_;
  Phase phase_ = Phase::kWarming;
  Time phase_ends_;
  Time start_;
  double cpu_at_start_ = 0;
  std::int64_t switches_at_start_ = 0;
  std::int64_t calls_ = 0;
  std::int64_t samples_ = 0;
  std::vector<std::int64_t> histogram_;
  std::string report_;
};

}  // namespace objwire::bench
