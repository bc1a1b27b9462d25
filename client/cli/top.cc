// `objwire top`: a table of live rates that is drawn again and again.
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>

#include "objwire/client/cli/commands.h"
#include "objwire/client/cli/interrupts.h"
#include "objwire/client/cli/json.h"
#include "objwire/client/cli/request.h"
#include "objwire/client/cli/table.h"

namespace objwire::cli {
namespace {

struct Line {
  std::string name;
  SelectorLoad load;
  double rate = 0;
};

class Dashboard {
 public:
  explicit Dashboard(const Command& command) : command_(command) {}

  // Starts a meter for each name that lacks one. The first time, a name that was asked for must
  // work.
  void Gather(bool first) {
    const std::vector<std::string>& asked = command_.options.words;
    const CallScope step(command_.step());
    std::optional<Error> refusal;
    for (const std::string& name : asked.empty() ? command_.node.Names() : asked) {
      if (meters_.contains(name)) continue;
      const Result<void> started = Try([&] {
        const CallScope brief({.timeout = kPatience});
        meters_.try_emplace(name, LoadMeter(Find(command_.node, name)), Clock::now());
      });
      if (!started.ok()) refusal = started.error();
    }
    if (first && refusal && (!asked.empty() || meters_.empty())) throw Error(*refusal);
  }

  // The busiest first.
  std::vector<Line> Read() {
    std::vector<Line> lines;
    for (auto next = meters_.begin(); next != meters_.end();) {
      auto& [meter, since] = next->second;
      const CallScope brief({.timeout = kPatience, .stop = command_.stop.get_token()});
      const auto loads = Try([&meter = meter] { return meter.Read(); });
      if (!loads.ok()) {
        next = meters_.erase(next);
        continue;
      }
      const Clock::time_point now = Clock::now();
      const std::chrono::duration<double> span = now - std::exchange(since, now);
      for (const SelectorLoad& load : loads.value())
        lines.push_back({next->first, load, static_cast<double>(load.calls) / span.count()});
      ++next;
    }
    std::ranges::sort(lines, [](const Line& a, const Line& b) {
      return std::tie(b.rate, a.name, a.load.selector) < std::tie(a.rate, b.name, b.load.selector);
    });
    return lines;
  }

  void Show(std::vector<Line> lines) const {
    if (command_.options.json) {
      Value::List list;
      for (const auto& [name, load, rate] : lines) {
        list.emplace_back(Value::Map{{"name", name},
                                     {"selector", load.selector},
                                     {"calls", load.calls},
                                     {"errors", load.errors},
                                     {"calls_per_s", rate},
                                     {"median_ns", load.median.count()},
                                     {"p99_ns", load.p99.count()}});
      }
      return void(std::cout << ToJson(list, TypeOf<Value>()) << '\n');
    }
    if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
      std::cout << "\033[H\033[2J" << "Objects: " << meters_.size() << ". Ctrl-C ends this.\n\n";
      if (size.ws_row > 4) lines.resize(std::min<std::size_t>(lines.size(), size.ws_row - 4));
    }
    std::vector<Row> rows;
    rows.reserve(lines.size());
    for (const auto& [name, load, rate] : lines) {
      const double error_rate =
          rate * static_cast<double>(load.errors) / static_cast<double>(load.calls);
      rows.push_back({name, load.selector, Rate(rate), Rate(error_rate), ToText(load.median),
                      ToText(load.p99)});
    }
    PrintTable({"NAME", "SELECTOR", "CALLS/S", "ERRORS/S", "MEDIAN", "P99"}, rows, std::cout);
  }

 private:
  // One frozen owner must not stop the rest.
  static constexpr std::chrono::seconds kPatience{1};

  static std::string Rate(double rate) {
    const std::int64_t tenths = std::llround(10 * rate);
    return rate >= 10 || rate == 0
               ? std::to_string(std::llround(rate))
               : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10);
  }

  const Command& command_;
  std::map<std::string, std::pair<LoadMeter, Clock::time_point>> meters_;
};

}  // namespace

void Top(const Command& command) {
  Dashboard dashboard(command);
  dashboard.Gather(true);
  if (OnTerminal()) dashboard.Show({});
  for (std::size_t left = command.options.count;
       Sleep(command.options.interval, command.stop.get_token());) {
    dashboard.Show(dashboard.Read());
    if (!std::cout.flush() || --left == 0) return;
    // The broker may be back by the next round.
    static_cast<void>(Try([&] { dashboard.Gather(false); }));
  }
}

}  // namespace objwire::cli
