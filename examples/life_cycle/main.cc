// The order in which the runtime loads, initializes, allocates and inits a class and its subclass.
#include <objwire/runtime/runtime.h>

#include <iostream>
#include <map>

namespace {

using objwire::Class;
using objwire::Ref;
using objwire::Self;

std::map<std::string, Class> self_seen_by_load;

void DefineTest(const std::string& letter, Class superclass) {
  objwire::Define("Test" + letter, superclass)
      .ClassMethod("load",
                   [letter](Self self) {
                     // The class's first message, so +initialize runs before this line prints.
                     const auto description = self.Send<std::string, "description">();
                     std::cout << "load " << letter << " on " << description << '\n';
                     self_seen_by_load[description] = self.cls();
                   })
      .ClassMethod("initialize",
                   [letter](Self self) {
                     std::cout << "initialize " << letter << " on " << self.cls().name() << '\n';
                   })
      .ClassMethod("alloc",
                   [letter](Self self) {
                     Ref object = self.Super<Ref, "alloc">();
                     std::cout << "alloc " << letter << " on " << self.cls().name() << '\n';
                     return object;
                   })
      .Method("init", [letter](Self self) {
        Ref object = self.Super<Ref, "init">();
        std::cout << "init " << letter << " on " << self.cls().name() << '\n';
        return object;
      });
}

}  // namespace

int main() {
  DefineTest("A", Class::Root());
  DefineTest("B", Class::Find("TestA"));
  for (const char* name : {"TestB", "TestB", "TestA"}) {
    const Ref object = Class::Find(name).Send<Ref, "alloc">().Send<Ref, "init">();
    std::cout << "  isa " << (object.GetClass() == self_seen_by_load[name] ? "is" : "is not")
              << " the self of +[" << name << " load]\n";
  }
}
