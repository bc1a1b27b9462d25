#include "objwire/client/calls/meter.h"

#include <bit>

namespace objwire::calls {

void Meter::Record(const std::string& selector, Clock::duration time, bool failed) {
  const auto nanoseconds = static_cast<std::uint64_t>(std::max<std::int64_t>(time.count(), 8));
  const std::size_t shift = std::bit_width(nanoseconds) - 4;
  const io::Lock lock(mutex_);
  Tally& tally = tallies_[selector];
  ++tally.calls;
  tally.errors += failed ? 1 : 0;
  ++tally.by_time.at(8 * shift + (nanoseconds >> shift) - 8);
}

std::vector<SelectorLoad> Meter::Read() {
  io::Lock lock(mutex_);
  const auto tallies = std::exchange(tallies_, {});
  lock.Unlock();
  const auto percentile = [](const Tally& tally, std::uint64_t percent) {
    std::size_t bucket = 0;
    for (std::uint64_t seen = tally.by_time[0]; 100 * seen < percent * tally.calls;)
      seen += tally.by_time.at(++bucket);
    return std::chrono::nanoseconds((std::uint64_t{17 + 2 * (bucket % 8)} << (bucket / 8)) / 2);
  };
  std::vector<SelectorLoad> loads;
  loads.reserve(tallies.size());
  for (const auto& [selector, tally] : tallies)
    loads.push_back(
        {selector, tally.calls, tally.errors, percentile(tally, 50), percentile(tally, 99)});
  return loads;
}

void Meters::Add(const Ref& object, std::shared_ptr<Meter> meter) {
  const io::Lock lock(mutex_);
  meters_.emplace(object.object(), std::move(meter));
  any_ = true;
}

void Meters::Remove(const std::shared_ptr<Meter>& meter) {
  const io::Lock lock(mutex_);
  std::erase_if(meters_, [&meter](const auto& entry) { return entry.second == meter; });
  any_ = !meters_.empty();
}

std::vector<std::shared_ptr<Meter>> Meters::Of(const Ref& object) {
  std::vector<std::shared_ptr<Meter>> meters;
  const io::Lock lock(mutex_);
  for (auto [next, last] = meters_.equal_range(object.object()); next != last; ++next)
    meters.push_back(next->second);
  return meters;
}

}  // namespace objwire::calls
