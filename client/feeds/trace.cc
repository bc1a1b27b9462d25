#include "objwire/client/feeds/trace.h"

#include "objwire/client/calls/admin.h"
#include "objwire/client/feeds/watch.h"
#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/runtime.h"

namespace objwire::feeds {
namespace {

// So that a trace hands out no references.
Value Described(Value value) {
  if (const Ref* object = value.If<Ref>())
    return Value::Map{{"$object", std::string(object->GetClass().name())}};
  if (value.If<AnyStream>() != nullptr) return Value::Map{{"$object", "stream"}};
  if (auto* list = value.If<Value::List>()) {
    for (Value& item : *list) item = Described(std::move(item));
  } else if (auto* map = value.If<Value::Map>()) {
    for (auto& [key, item] : *map)
      std::tie(key, item) = std::pair(Described(std::move(key)), Described(std::move(item)));
  }
  return value;
}

Value Shown(const Type& type, const void* value) {
  const Result<Value> boxed = Try([&] { return Box(type, value); });
  return boxed.ok() ? Described(boxed.value()) : ToString(type);
}

void TraceOne(const std::shared_ptr<Watch>& watch, Invocation& invocation) {
  const Signature& signature = invocation.signature();
  Value::List arguments;
  for (std::size_t i = 0; i < signature.arguments.size(); ++i)
    arguments.push_back(Shown(*signature.arguments[i], invocation.argument_addresses()[i]));
  const auto report = [watch, selector = invocation.selector(), began = io::Now(),
                       caller = std::string(CallScope::context().caller.value_or("")),
                       arguments = std::move(arguments)](const char* outcome, Value value) {
    const std::chrono::nanoseconds time = io::Now() - began;
    watch->Send({selector.name(), Value::Map{{"caller", caller},
                                             {"arguments", arguments},
                                             {outcome, std::move(value)},
                                             {"running_ns", time.count()}}});
  };
  try {
    invocation.Proceed();
  } catch (...) {
    report("error", Printable(Error::Current().message(), 2000));
    throw;
  }
  internal::PromisePtr later = internal::Dispatcher::TakeDeferred(invocation);
  if (!later) return report("result", Shown(*signature.result, invocation.result_address()));
  const internal::PromisePtr relay = internal::Promise::Make(later->type());
  invocation.Defer(relay);
  internal::Promise::Then(std::move(later), [relay, report](const internal::Promise& done) {
    if (done.error() != nullptr) {
      report("error", Printable(done.error()->message(), 2000));
      return relay->Fail(*done.error());
    }
    report("result", Shown(done.type(), done.result()));
    if (done.type().kind != Kind::kVoid) done.type().layout.move(relay->result(), done.result());
    relay->Finish();
  });
}

}  // namespace

Ref StartTrace(Self self, std::string_view name, const Ref& sink) {
  const Selector selector = calls::ExportedSelector(self, name);
  const std::shared_ptr<Watch> watch = Watch::To(sink, selector.name());
  return Watch::Subscription(watch,
                             Interpose(self.ref(), selector, When::kInstead,
                                       [watch](Invocation& call) { TraceOne(watch, call); }),
                             self);
}

}  // namespace objwire::feeds
