#include "objwire/bench/dispatch_classes.h"

namespace objwire::bench {
namespace {

using std::int64_t;

struct Adder {
  int64_t Add(int64_t a, int64_t b) const { return a + b; }
};
struct Forwarder {
  Ref target;
};
struct TargetForwarder : Forwarder {};
struct InvocationForwarder : Forwarder {};

// Every body differs, so that no two share an address.
template <int kNumber>
struct Body {
  int64_t operator()(int64_t a, int64_t b) const { return a + b + kNumber; }
};

template <int kNumber>
void AddBody(Class cls, Selector selector) {
  cls.AddMethod(selector, Body<kNumber>{});
}

template <int kFirst, int... kIndex>
auto Bodies(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array<void (*)(Class, Selector), sizeof...(kIndex)>{&AddBody<kFirst + kIndex>...};
}

Ref Instance(Class cls) { return cls.Send<Ref, "new">(); }

}  // namespace

Receivers MakeReceivers() {
  Receivers made;
  const Class adder = Define<Adder>("Adder").Method<&Adder::Add>("add:to:");
  made.inlined = Instance(adder);
  const Class by_pointer = Define("ByPointer", adder);
  by_pointer.AddMethod("add:to:", &Adder::Add);
  made.member_pointer = Instance(by_pointer);
  made.closure = Instance(
      Define("Closure").Method("add:to:", [zero = made.inlined.Send<int64_t, "add:to:">(0, 0)](
                                              int64_t a, int64_t b) { return a + b + zero; }));
  made.derived =
      Instance(Define("Derived", adder).Method("add:to:", [](Self self, int64_t a, int64_t b) {
        return self.Super<int64_t, "add:to:">(a, b) + 1;
      }));

  Define<TargetForwarder>("TargetForwarder")
      .LocalMethod("forwardingTargetForSelector:",
                   [](const Forwarder& self, Selector) { return self.target; });
  Define<InvocationForwarder>("InvocationForwarder")
      .LocalMethod("forwardInvocation:",
                   [](const Forwarder& self, Invocation& call) { call.InvokeWith(self.target); });
  made.target_forwarder = New<TargetForwarder>(TargetForwarder{{made.inlined}});
  made.invocation_forwarder = New<InvocationForwarder>(InvocationForwarder{{made.inlined}});

  const auto ring_bodies = Bodies<10>(std::make_integer_sequence<int, 8>{});
  for (std::size_t i = 0; i < made.ring.size(); ++i) {
    const Class cls = Define("Ring" + std::to_string(i));
    ring_bodies[i](cls, "add:to:");
    made.ring[i] = Instance(cls);
  }
  const auto bodies = Bodies<160>(std::make_integer_sequence<int, kShapes * kOperations>{});
  for (int shape = 0; shape < kShapes; ++shape) {
    const Class cls = Define("Shape" + std::to_string(shape));
    for (int op = 0; op < kOperations; ++op)
      bodies[shape * kOperations + op](cls, "op" + std::to_string(op) + ":to:");
    made.shapes[shape] = Instance(cls);
  }
  return made;
}

}  // namespace objwire::bench
