// Calls the object that objwire-demo publishes.
#include <objwire/objwire.h>

#include <iostream>

int main() try {
  auto node = objwire::Node::Connect();
  const objwire::Ref demo = node.WaitFor("demo");
  std::cout << "add:to: 2 3 -> " << demo.Send<int, "add:to:">(2, 3) << '\n';

  const auto counter = demo.Send<objwire::Ref, "newCounter">();
  counter.SendOneway<"increment">();
  std::cout << "a new counter, incremented twice -> " << counter.Send<int, "increment">() << '\n';

  const auto quotient = demo.TrySend<double, "divide:by:">(1.0, 0.0);
  std::cout << "divide:by: 1 0 -> " << quotient.error().message() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
