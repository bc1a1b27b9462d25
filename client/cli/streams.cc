// The commands that go on until they are stopped.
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

// Prints a line of JSON for each, one at a time, and stops the command after its count.
std::function<void(const Value&)> Printer(const Command& command) {
  return [stop = command.stop,
          left = std::make_shared<std::size_t>(command.options.count)](const Value& line) {
    if (stop.stop_requested()) return;
    std::cout << ToJson(line, TypeOf<Value>()) << '\n' << std::flush;
    if (!std::cout || --*left == 0) stop.request_stop();
  };
}

void Announce(const Command& command, const std::string& what) {
  if (!command.options.json)
    std::cerr << "objwire: " << Printable(what, 1000) << "; Ctrl-C ends that\n";
}

// Until the command is stopped. Throws if the object goes first, as its successor would be
// untouched.
void Hold(const Command& command, const Ref& interposer) {
  std::atomic<bool> gone = false;
  const Handle notice = WhenGone(
      interposer, [&] { gone = !command.stop.stop_requested(), command.stop.request_stop(); });
  Sleep(Timeout::kLongest, command.stop.get_token());
  if (gone) throw Error(Code::kGone, command.options.name + " has gone");
}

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

void Watch(const Command& command) {
  const Options& options = command.options;
  const auto show = [print = Printer(command)](const Update& update) {
    Value::Map line = {{"key", update.key}};
    if (update.value) line.emplace_back("value", *update.value);
    if (update.gap) line.emplace_back("gap", true);
    print(line);
  };
  const Handle watch = [&] {
    const CallScope step(command.step());
    if (options.member.empty()) return command.node.Watch(options.name, show);
    const Target target(options.name, Find(command.node, options.name));
    const auto& events = target.description.events;
    if (target.description.FindProperty(options.member) == nullptr &&
        std::ranges::find(events, options.member, &Description::Key::name) == events.end())
      target.ThrowMissing("property or event", options.member);
    return command.node.Watch(target.object, options.member, show);
  }();
  Announce(command, "watching " +
                        (options.member.empty() ? "the topic " : options.member + " of ") +
                        options.name);
  Sleep(Timeout::kLongest, command.stop.get_token());
}

void Top(const Command& command) {
  Dashboard dashboard(command);
  dashboard.Gather(true);
  if (OnTerminal()) dashboard.Show({});
  for (std::size_t left = command.options.count;
       Sleep(command.options.interval, command.stop.get_token());) {
    dashboard.Show(dashboard.Read());
    if (!std::cout.flush() || --left == 0) return;
    static_cast<void>(
        Try([&] { dashboard.Gather(false); }));  // The broker may be back by the next round.
  }
}

void Trace(const Command& command) {
  const Ref tracer = [&] {
    const CallScope step(command.step());
    const Target target(command.options.name, Find(command.node, command.options.name));
    const std::string selector = target.SelectorFor(command.options.member);
    Ref started =
        objwire::Trace(target.object, selector, [print = Printer(command)](const Update& update) {
          if (update.gap) print(Value::Map{{"gap", true}});
          if (update.value) print(*update.value);
        });
    Announce(command, "tracing " + selector + " of " + target.name);
    return started;
  }();
  Hold(command, tracer);
}

void Inject(const Command& command) {
  const Options& options = command.options;
  if (options.failure.empty() && options.delay.duration() == Clock::duration::zero())
    throw Error(Code::kMisuse, "inject needs --delay or --fail");
  const Ref fault = [&] {
    const CallScope step(command.step());
    const Target target(options.name, Find(command.node, options.name));
    const std::string selector = target.SelectorFor(options.member);
    Ref started = objwire::Inject(target.object, selector,
                                  {options.delay.duration(), options.failure, options.fraction});
    Announce(command, "disturbing " + selector + " of " + target.name);
    return started;
  }();
  Hold(command, fault);
}

}  // namespace objwire::cli
