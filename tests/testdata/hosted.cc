// A plug-in whose object runs inside the broker, and calls a client's.
#include <objwire/objwire.h>
#include <unistd.h>

namespace {

const objwire::Hosted kHost([](objwire::Node& node) {
  const objwire::Class cls =
      objwire::Define("Host").Method("pid", [] { return getpid(); }).Method("demoPid", [&node] {
        return node.Lookup("demo").Send<int, "pid">();
      });
  return node.Publish("host", cls.Send<objwire::Ref, "new">());
});

}  // namespace
