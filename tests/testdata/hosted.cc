// A plug-in whose object runs inside the broker, and calls a client's.
#include <objwire/objwire.h>
#include <unistd.h>

#include <csignal>

namespace {

const objwire::Hosted kHost([](objwire::Node& node) {
  const objwire::Class cls =
      objwire::Define("Host")
          .Method("pid", [] { return getpid(); })
          .Method("demoPid", [&node] { return node.Lookup("demo").Send<int, "pid">(); })
          .Method("blocksTerm", [] {
            sigset_t blocked;
            pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
            return sigismember(&blocked, SIGTERM) == 1;
          });
  return node.Publish("host", cls.Send<objwire::Ref, "new">());
});

}  // namespace
