// A client that stops between two calls, as it would at a breakpoint. Takes the broker's address,
// the authority's file and a name. Exits with what its second `ping` returns.
#include <objwire/objwire.h>

#include <csignal>
#include <cstdio>

int main(int /*count*/, char** words) {
  objwire::Node node = objwire::Node::Connect(
      {.broker = words[1], .ca_file = words[2], .silence_timeout = std::chrono::seconds(1)});
  const objwire::Ref proxy = node.Lookup(words[3]);
  proxy.Send<int, "ping">();
  std::puts("stopping");
  std::fflush(stdout);
  raise(SIGSTOP);
  return proxy.Send<int, "ping">();
}
