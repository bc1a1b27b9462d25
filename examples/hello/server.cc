#include <objwire/objwire.h>

struct Greeter {  // A plain class: no IDL, no base class.
  std::string Greet(const std::string& name) { return "Hello " + name; }
};

int main() {
  objwire::Define<Greeter>("Greeter").Method("greet:", &Greeter::Greet);
  auto node = objwire::Node::Connect();
  auto publication = node.Publish("greeter", objwire::New<Greeter>());
  objwire::WaitForTermination();
}
