#include "objwire/client/input/times.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <spanstream>

namespace objwire::input {
namespace {

struct Unit {
  std::string_view name;
  long double nanoseconds;
};

// A name comes before any that it starts with.
constexpr Unit kUnits[] = {{"ps", 1e-3L}, {"ns", 1},     {"us", 1e3L},   {"µs", 1e3L},
                           {"ms", 1e6L},  {"s", 1e9L},   {"min", 6e10L}, {"m", 6e10L},
                           {"h", 36e11L}, {"d", 864e11L}};
// Months and years have no fixed length.
constexpr Unit kIsoDateUnits[] = {{"W", 6048e11L}, {"D", 864e11L}};
constexpr Unit kIsoTimeUnits[] = {{"H", 36e11L}, {"M", 6e10L}, {"S", 1e9L}};

// Adds up numbers that each have a unit. NaN if the text is anything else.
long double Sum(std::string_view text, std::span<const Unit> units) {
  long double sum = 0;
  while (!text.empty()) {
    long double count = 0;
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    text.remove_prefix(rest - text.data());
    const auto unit =
        std::ranges::find_if(units, [text](const Unit& one) { return text.starts_with(one.name); });
    if (error != std::errc() || std::signbit(count) || unit == units.end()) return NAN;
    sum += count * unit->nanoseconds;
    text.remove_prefix(unit->name.size());
  }
  return sum;
}

}  // namespace

std::optional<AnyDuration> FromNanoseconds(long double count) {
  if (!(count >= -0x1p63L && count <= 0x1p63L - 1)) return std::nullopt;
  const std::int64_t whole = std::llround(count);
  const long double fraction = count - static_cast<long double>(whole);
  // A decimal such as 0.1 has no exact binary form.
  return AnyDuration{
      whole, std::abs(fraction) <= std::abs(count) * 0x1p-62L ? 0 : static_cast<double>(fraction)};
}

std::optional<AnyDuration> ParseDuration(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (text.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  const std::size_t time = std::min(text.find('T'), text.size());
  const long double count =
      !text.starts_with('P') ? Sum(text, kUnits)
                             : Sum(text.substr(1, time - 1), kIsoDateUnits) +
                                   Sum(text.substr(std::min(time + 1, text.size())), kIsoTimeUnits);
  return FromNanoseconds(negative ? -count : count);
}

std::optional<AnyTime> ParseInstant(std::string_view text) {
  using std::chrono::days;
  using std::chrono::nanoseconds;
  using std::chrono::parse;
  using std::chrono::sys_days;
  using std::chrono::sys_time;
  for (const char* format :
       {"%FT%TZ", "%FT%T%Ez", "%FT%T%z", "%F %TZ", "%F %T%Ez", "%FT%RZ", "%FT%R%Ez"}) {
    // Days show a date that nanoseconds would overflow on.
    sys_days day;
    sys_time<nanoseconds> time;
    std::ispanstream(text) >> parse("%F", day);
    if (std::abs(day.time_since_epoch().count()) >= floor<days>(nanoseconds::max()).count() - 1)
      break;
    std::ispanstream in(text);
    if (in >> parse(format, time) && in.peek() == std::char_traits<char>::eof())
      return AnyTime{{time.time_since_epoch().count()}};
  }
  return std::nullopt;
}

}  // namespace objwire::input
