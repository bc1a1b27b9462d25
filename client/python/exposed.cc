#include "objwire/client/python/exposed.h"

#include <pybind11/stl.h>

#include <unordered_map>

namespace objwire::python {
namespace {

constexpr std::size_t kMostArguments = 12;

struct Held {
  Shared object;
  Shared loop;  // Where its coroutines run; null if it was never exposed from one.
};

// The GIL guards it. An entry that has expired may be that of an earlier object at the address.
struct Table {
  std::unordered_map<PyObject*, Weak> by_object;
  std::size_t prune_at = 64;
};

Table& table() {
  static auto* const kept = new Table;
  return *kept;
}

// Calls `function(self, arguments...)`, or `self(arguments...)` if there is none.
Value Run(PyObject* function, const Ref& self, std::span<const Value* const> arguments) {
  const Gil gil;
  const py::handle object = self.If<Held>()->object.get();
  try {
    py::list all;
    if (function != nullptr) all.append(object);
    for (const Value* argument : arguments) all.append(ToPython(*argument));
    return ToValue(CallPython(function != nullptr ? function : object, py::tuple(all)));
  } catch (const py::error_already_set& raised) {
    throw ToError(raised);
  }
}

template <std::size_t>
using AnyValue = const Value&;

template <std::size_t... I>
auto Entry(const Shared& function, std::index_sequence<I...> /*arity*/) {
  return [function](Self self, AnyValue<I>... arguments) {
    return Run(function.get(), self, std::array<const Value*, sizeof...(I)>{&arguments...});
  };
}

template <std::size_t kArity = 0>
void AddMethod(Builder<void>& builder, const std::string& selector, const Shared& function,
               const std::vector<std::string>& names, MethodFlags flags) {
  if (names.size() == kArity) {
    builder.Method(selector, Entry(function, std::make_index_sequence<kArity>()), names, flags);
  } else if constexpr (kArity < kMostArguments) {
    AddMethod<kArity + 1>(builder, selector, function, names, flags);
  } else {
    throw Error(Code::kMisuse, selector + " has more than 12 arguments");
  }
}

Class BaseClass() {
  static const Class cls = Define<Held>("PythonObject");
  return cls;
}

}  // namespace

Class DefinePythonClass(const py::dict& description) {
  const auto wanted = description["name"].cast<std::string>();
  const Class base = BaseClass();
  std::string name = wanted;
  for (int twin = 2; Class::Find(name); ++twin) name = wanted + std::to_string(twin);
  Builder<void> builder = Define(name, base);
  builder.Doc(description["doc"].cast<std::string>());
  if (description["concurrent"].cast<bool>()) builder.Calls(Concurrency::kConcurrent);
  using Text = std::string;
  for (const py::handle method : description["methods"]) {
    const auto [selector, function, names, idempotent, doc] =
        method.cast<std::tuple<Text, py::object, std::vector<Text>, bool, Text>>();
    AddMethod(builder, selector, Share(function), names, idempotent ? kIdempotent : kNoFlags);
    builder.Doc(doc);
  }
  for (const py::handle property : description["properties"]) {
    const auto [key, get, set, doc] =
        property.cast<std::tuple<Text, py::object, py::object, Text>>();
    const auto getter = Entry(Share(get), std::make_index_sequence<0>());
    const auto setter = [entry = Entry(Share(set), std::make_index_sequence<1>())](
                            Self self, const Value& value) { entry(self, value); };
    set.is_none() ? builder.Property(key, getter) : builder.Property(key, getter, setter);
    builder.Doc(doc);
  }
  for (const py::handle event : description["events"]) {
    const auto [key, doc, lossless] = event.cast<std::tuple<Text, Text, bool>>();
    builder.Event<Value>(key).Doc(doc);
    if (lossless) builder.AllowLossless();
  }
  return builder.Register();
}

Ref Expose(py::handle object, Class cls, const py::object& loop) {
  const auto with_loop = [&loop](Ref exposed) {
    if (!loop.is_none()) exposed.If<Held>()->loop = Share(loop);
    return exposed;
  };
  if (Ref known = FindExposed(object)) return with_loop(std::move(known));
  if (table().by_object.size() >= table().prune_at) {
    std::erase_if(table().by_object, [](const auto& entry) { return entry.second.expired(); });
    table().prune_at = 2 * table().by_object.size() + 64;
  }
  Ref made = cls.Send<Ref, "new">();
  made.If<Held>()->object = Share(py::reinterpret_borrow<py::object>(object));
  table().by_object[object.ptr()] = made;
  return with_loop(std::move(made));
}

Ref ExposeCallback(py::handle function) {
  static const Class cls =
      Define("PythonCallback", BaseClass())
          .Export("call")
          .LocalMethod("forwardInvocation:", [](Invocation& call) {
            std::vector<Value> arguments(call.signature().arguments.size());
            std::vector<const Value*> addresses;
            addresses.reserve(arguments.size());
            for (Value& argument : arguments)
              addresses.push_back(&(argument = call.argument(addresses.size())));
            const Value result = Run(nullptr, call.target(), addresses);
            if (call.signature().result->kind != Kind::kVoid) call.SetResult(result);
          });
  return Expose(function, cls, py::none());
}

Ref FindExposed(py::handle object) {
  const auto found = table().by_object.find(object.ptr());
  return found != table().by_object.end() ? found->second.Lock() : nullptr;
}

py::object LoopOf(py::handle object) {
  const Ref exposed = FindExposed(object);
  PyObject* const loop = exposed ? exposed.If<Held>()->loop.get() : nullptr;
  return py::reinterpret_borrow<py::object>(loop != nullptr ? loop : Py_None);
}

py::object ExposedBy(const Ref& ref) {
  const Held* held = ref.If<Held>();
  return py::reinterpret_borrow<py::object>(held != nullptr ? held->object.get() : nullptr);
}

}  // namespace objwire::python
