#include <objwire/objwire.h>

#include <iostream>

int main() {
  auto node = objwire::Node::Connect();
  const objwire::Ref greeter = node.Lookup("greeter");
  std::cout << greeter.Send<std::string, "greet:">("world") << '\n';
}
