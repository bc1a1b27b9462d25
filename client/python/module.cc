// objwire._native: the C++ client as Python's side of the package needs it. Whatever can wait does
// so without the GIL. A timeout is in seconds, or None for the default.
#include <pybind11/stl.h>

#include "objwire/client/input/fitting.h"
#include "objwire/client/python/blocking.h"
#include "objwire/client/python/bulk.h"
#include "objwire/client/python/exposed.h"

namespace objwire::python {
namespace {

using std::string;

// Dropping one can wait for a callback that wants the GIL.
struct Registration {
  explicit Registration(Handle held) : handle(std::move(held)) {}
  Registration(Registration&&) = default;
  ~Registration() { Close(); }
  void Close() {
    WithoutGil([held = std::move(handle)]() mutable { held.Reset(); });
  }

  Handle handle;
};

struct Connection {
  explicit Connection(Node held) : node(std::move(held)) {}
  Connection(Connection&&) = default;
  ~Connection() { Close(); }
  void Close() {
    WithoutGil([this] { node.Close(); });
  }

  Node node;
};

// One selector, and the arguments of one call to it.
struct Request {
  Request(const Description& description, const string& word, const py::tuple& positional,
          const py::dict& named) {
    const std::size_t count = positional.size() + named.size();
    const Description::Method* method = description.FindMethod(word, count);
    if (method == nullptr && !named.empty())
      throw Error(Code::kBadArguments,
                  Printable(word) + " is not described, so its arguments have no names");
    std::vector<string> names;
    std::vector<py::handle> given(positional.begin(), positional.end());
    for (const auto& [name, value] : named) {
      names.push_back(name.cast<string>());
      given.push_back(value);
    }
    if (method == nullptr) {
      selector = word;
      for (const py::handle one : given) arguments.push_back(ToValue(one));
      return;
    }
    Description::Arrangement arranged = method->Arrange(positional.size(), names);
    selector = arranged.selector;
    arguments = std::move(arranged.arguments);
    for (std::size_t n = 0; n < count; ++n) {
      const Type& type = *method->signature.arguments[arranged.places[n]];
      Value& argument = arguments[arranged.places[n]] = ToValue(given[n], &type);
      if (input::HasFloat(type)) input::RoundFloats(argument, type);
    }
  }

  Selector selector;
  std::vector<Value> arguments;
};

py::object Call(const Reference& target, const Description& description, const string& word,
                const py::tuple& positional, const py::dict& named, Seconds timeout) {
  const Request request(description, word, positional, named);
  return ToPython(Blocking(timeout, [&, object = target.get()] {
    return object.Perform(request.selector, request.arguments);
  }));
}

void CallOneway(const Reference& target, const Description& description, const string& word,
                const py::tuple& positional, const py::dict& named, Seconds timeout) {
  const Request request(description, word, positional, named);
  Blocking(timeout, [&, object = target.get()] {
    object.PerformOneway(request.selector, request.arguments);
  });
}

// `done(result, exception)` runs on one of the node's threads. Returns what cancels the call.
std::stop_source CallLater(const Reference& target, const Description& description,
                           const string& word, const py::tuple& positional, const py::dict& named,
                           Seconds timeout, py::object done) {
  const Request request(description, word, positional, named);
  std::stop_source stop;
  WithoutGil([&, object = target.get(), callback = Share(std::move(done))] {
    const CallScope scope({ToTimeout(timeout), stop.get_token()});
    Settle(object.PerformAsync(request.selector, request.arguments), callback, ToPython);
  });
  return stop;
}

std::function<void(const Update&)> UpdatesTo(py::object callback) {
  return [shared = Share(std::move(callback))](const Update& update) {
    Notify(shared, [&] {
      return py::make_tuple(update.key, update.value ? ToPython(*update.value) : py::none(),
                            update.value.has_value(), update.gap);
    });
  };
}

void BindDescription(py::module_& module) {
  using Method = Description::Method;
  using Key = Description::Key;
  py::class_<Method>(module, "Method")
      .def_readonly("selector", &Method::selector)
      .def_readonly("doc", &Method::doc)
      .def_property_readonly("synopsis", &Method::Synopsis);
  py::class_<Key>(module, "Key")
      .def_readonly("name", &Key::name)
      .def_readonly("doc", &Key::doc)
      .def_readonly("readonly", &Key::readonly)
      .def_property_readonly("type", [](const Key& key) { return ToString(*key.type); });
  py::class_<Description>(module, "Description")
      .def_readonly("classes", &Description::classes)
      .def_readonly("doc", &Description::doc)
      .def_readonly("methods", &Description::methods)
      .def_readonly("properties", &Description::properties)
      .def_readonly("events", &Description::events)
      .def("suggest", &Description::Suggest);
}

void BindReference(py::module_& module) {
  py::class_<std::stop_source>(module, "Canceller").def("cancel", [](std::stop_source& stop) {
    WithoutGil([&] { stop.request_stop(); });
  });
  py::class_<Reference>(module, "Reference")
      .def("call", &Call)
      .def("call_oneway", &CallOneway)
      .def("call_later", &CallLater)
      .def("describe",
           [](const Reference& self, Seconds timeout) {
             return Blocking(timeout, [object = self.get()] { return Describe(object); });
           })
      .def("get",
           [](const Reference& self, const string& key, Seconds timeout) {
             return ToPython(
                 Blocking(timeout, [&, object = self.get()] { return object.Get(key); }));
           })
      .def("get_published",
           [](const Reference& self, const string& key, Seconds timeout) {
             return ToPython(
                 Blocking(timeout, [&, object = self.get()] { return GetPublished(object, key); }));
           })
      .def("set",
           [](const Reference& self, const Description& description, const string& key,
              py::handle given, Seconds timeout) {
             const auto* property = description.FindProperty(key);
             Value value = ToValue(given, property != nullptr ? property->type : nullptr);
             if (property != nullptr && input::HasFloat(*property->type))
               input::RoundFloats(value, *property->type);
             Blocking(timeout, [&, object = self.get()] { object.Set(key, value); });
           })
      .def("emit",
           [](const Reference& self, const string& event, py::handle given) {
             WithoutGil(
                 [&, object = self.get(), value = ToValue(given)] { Emit(object, event, value); });
           })
      .def("notify_changed",
           [](const Reference& self, const string& key) {
             WithoutGil([&, object = self.get()] { NotifyChanged(object, key); });
           })
      .def("close", [](Reference& self) { const Ref dropped = std::move(self.object); })
      .def_property_readonly("key",
                             [](const Reference& self) { return std::hash<Ref>()(self.object); })
      .def("__str__",
           [](const Reference& self) { return self.object ? ToString(self.object) : "<closed>"; });
}

void BindNode(py::module_& module) {
  py::class_<Registration>(module, "Registration").def("close", &Registration::Close);
  py::class_<Connection>(module, "Connection")
      .def(py::init([](const std::optional<string>& listen, const string& broker,
                       const string& token, const string& ca, const string& certificate,
                       bool insecure, bool direct, double timeout, std::size_t max_message_bytes) {
        const NodeOptions options{.broker = broker,
                                  .token = token,
                                  .ca_file = ca,
                                  .certificate_file = certificate,
                                  .insecure = insecure,
                                  .direct = direct,
                                  .call_timeout = std::chrono::duration<double>(timeout),
                                  .max_message_bytes = max_message_bytes};
        return Connection(Blocking(
            {}, [&] { return listen ? Node::Listen(*listen, options) : Node::Connect(options); }));
      }))
      .def("close", &Connection::Close)
      .def("flush",
           [](Connection& self, Seconds timeout) { Blocking(timeout, [&] { self.node.Flush(); }); })
      .def("addresses", [](const Connection& self) { return self.node.addresses(); })
      .def("names",
           [](Connection& self, Seconds timeout) {
             return Blocking(timeout, [&] { return self.node.Names(); });
           })
      .def("lookup",
           [](Connection& self, const string& name, bool wait, Seconds timeout) {
             return ToPython(Blocking(
                 timeout, [&] { return wait ? self.node.WaitFor(name) : self.node.Lookup(name); }));
           })
      .def("publish",
           [](Connection& self, const string& name, const Reference& object, bool replica,
              Seconds timeout) {
             return Registration(Blocking(timeout, [&, ref = object.get()] {
               return self.node.Publish(name, ref,
                                        replica ? Sharing::kReplica : Sharing::kExclusive);
             }));
           })
      .def("watch",
           [](Connection& self, const Reference* object, const string& key, py::object callback,
              int delivery, Seconds timeout) {
             return Registration(
                 Blocking(timeout, [&, ref = object != nullptr ? object->get() : Ref(),
                                    deliver = UpdatesTo(std::move(callback))] {
                   const auto chosen = static_cast<Delivery>(delivery);
                   return ref ? self.node.Watch(ref, key, deliver, chosen)
                              : self.node.WatchTopic(key, deliver, chosen);
                 }));
           })
      .def("emit", [](Connection& self, const string& topic, py::handle given, Seconds timeout) {
        Blocking(timeout, [&, value = ToValue(given)] { self.node.Emit(topic, value); });
      });
}

}  // namespace

// NOLINTNEXTLINE: the macro's expansion is pybind11's.
PYBIND11_MODULE(_native, module) {
  py::register_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-*): its type.
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const Error& error) {
          const py::object exception = ToException(error);
          PyErr_SetObject(py::type::of(exception).ptr(), exception.ptr());
        }
      });
  BindDescription(module);
  BindReference(module);
  BindNode(module);
  BindArrays(module);
  BindStreams(module);
  py::class_<AnyDuration>(module, "Duration").def(py::init<std::int64_t, double>());
  py::class_<AnyTime>(module, "Time").def(py::init<AnyDuration>());
  py::class_<Class>(module, "Class").def(py::init(&DefinePythonClass));
  module.def("set_hooks",
             [](py::object wrap, py::object lower, py::object make_error, py::object split_error,
                py::object view, py::object wrap_stream, py::object make_time) {
               hooks() = {std::move(wrap),        std::move(lower), std::move(make_error),
                          std::move(split_error), std::move(view),  std::move(wrap_stream),
                          std::move(make_time)};
             });
  module.def("expose", [](py::handle object, Class cls, const py::object& loop) {
    return Reference{Expose(object, cls, loop)};
  });
  module.def("loop_of", &LoopOf);
  module.def("expose_callback",
             [](py::handle function) { return Reference{ExposeCallback(function)}; });
  module.def("find_exposed", [](py::handle object) {
    const Ref found = FindExposed(object);
    return found ? std::optional(Reference{found}) : std::nullopt;
  });
  module.def("caller", &Caller);
  module.def("cancelled", [] { return CallScope::StopToken().stop_requested(); });
  module.def("time_left", []() -> Seconds {
    if (CallScope::Deadline() == CallScope::kNoDeadline) return std::nullopt;
    return std::chrono::duration<double>(CallScope::Deadline() - Clock::now()).count();
  });
  module.def("close_interpreter", &CloseInterpreter);
}

}  // namespace objwire::python
