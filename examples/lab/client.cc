// Uses the scope. It shares no header with the server: structs and signatures match by shape.
#include <objwire/objwire.h>

#include <future>
#include <iostream>

namespace {

struct Reading {
  int channel = 0;
  double volts = 0;
};
OBJWIRE_STRUCT(Reading, channel, volts)

struct Session : objwire::Interface {
  objwire::Stub<void(Reading), "note:"> Note{ref};
  objwire::Stub<std::string(), "summary"> Summary{ref};
};

struct Scope : objwire::Interface {
  objwire::Stub<Reading(int), "read:"> Read{ref};
  objwire::Stub<int(int, std::function<void(int)>), "sweep:progress:"> Sweep{ref};
  objwire::Stub<Session(std::string), "open:"> Open{ref};
};

}  // namespace

int main() {
  auto node = objwire::Node::Connect();
  const Scope scope{node.WaitFor("lab.scope")};

  scope.ref.Set("gain", 4);
  const Reading reading = scope.Read(2);
  std::cout << "channel " << reading.channel << ": " << reading.volts << " V\n";

  // Three calls, one round trip.
  const Session session{scope.Open.Async("night shift").Pipeline()};
  session.Note.Oneway(reading);
  std::cout << session.Summary() << '\n';

  std::promise<Reading> overload;
  const auto watch = node.Watch(scope.ref, "overload",
                                [&overload, first = true](const objwire::Update& update) mutable {
                                  if (update.value && std::exchange(first, false))
                                    overload.set_value(update.value->As<Reading>());
                                });
  scope.Read(8);
  std::cout << "overload at " << overload.get_future().get().volts << " V\n";

  std::stop_source stop;
  const objwire::CallScope cancellable({.stop = stop.get_token()});
  const auto swept = scope.Sweep.Try(1000, [&stop](int step) {
    std::cout << "step " << step << '\n';
    if (step == 3) stop.request_stop();
  });
  std::cout << "sweep " << ToString(swept.error().code()) << '\n';
}
