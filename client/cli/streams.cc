// The commands that follow or disturb one object until they are stopped.

#include <algorithm>
#include <iostream>

#include "objwire/client/cli/commands.h"
#include "objwire/client/cli/interrupts.h"
#include "objwire/client/cli/json.h"
#include "objwire/client/cli/request.h"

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
    if (options.member.empty())
      return command.node.WatchTopic(options.name, show, options.delivery);
    const Target target(options.name, Find(command.node, options.name));
    const auto& events = target.description.events;
    if (target.description.FindProperty(options.member) == nullptr &&
        std::ranges::find(events, options.member, &Description::Key::name) == events.end())
      target.ThrowMissing("property or event", options.member);
    return command.node.Watch(target.object, options.member, show, options.delivery);
  }();
  Announce(command, "watching " +
                        (options.member.empty() ? "the topic " : options.member + " of ") +
                        options.name);
  Sleep(Timeout::kLongest, command.stop.get_token());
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
