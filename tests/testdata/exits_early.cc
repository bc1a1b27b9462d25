// Usage: exits_early NAME COUNT. Sends one-way calls, and leaves without destroying its node.
#include <objwire/objwire.h>

#include <cstdlib>

int main(int /*argc*/, char** argv) {
  objwire::Node node = objwire::Node::Connect();
  const objwire::Ref target = node.Lookup(argv[1]);
  for (int left = std::stoi(argv[2]); left > 0; --left) target.SendOneway<"increment">();
  std::exit(0);
}
