// Publishes the scope.
#include <objwire/objwire.h>

#include "scope.h"

namespace lab {
OBJWIRE_STRUCT(Reading, channel, volts)
}

int main() {
  using lab::Scope, lab::Session;
  objwire::Define<Session>("Session")
      .Method("note:", &Session::Note)
      .Method("summary", &Session::Summary);
  objwire::Define<Scope>("Scope")
      .Method("read:", &Scope::Read, {"channel"}, objwire::kIdempotent)
      .Method("sweep:progress:", &Scope::Sweep, {"steps", "progress"})
      .Method("open:", &Scope::Open, {"user"})
      .Property("gain", &Scope::gain, &Scope::set_gain)
      .Event("overload", &Scope::on_overload);
  auto node = objwire::Node::Connect();
  auto publication = node.Publish("lab.scope", objwire::New<Scope>());
  objwire::WaitForTermination();
}
