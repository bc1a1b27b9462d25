#include "objwire/client/calls/admin.h"

#include <condition_variable>

#include "objwire/client/calls/feed.h"
#include "objwire/client/calls/holders.h"
#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/route.h"
#include "objwire/runtime/internal/dispatch.h"

namespace objwire::calls {
namespace {

Call& ServedCall() {
  if (Call::Current() == nullptr) throw Error(Code::kMisuse, "only a proxy can be inspected");
  return *Call::Current();
}

Selector ExportedSelector(Self self, std::string_view name) {
  const Selector selector = Selector::Find(name);
  if (!selector || IsBuiltin(name) || (self.ref().GetClass().FlagsOf(selector) & kExported) == 0)
    throw Error(Code::kNoSuchSelector, "the object exports no selector " + Printable(name));
  return selector;
}

// Its members go in the reverse of this order.
struct Inspector {
  Ref object;
  Handle charge;
  std::shared_ptr<Meter> meter;
  Handle undo;
};

Ref StartMeter(Self self) {
  Call& call = ServedCall();
  const auto meter = std::make_shared<Meter>();
  Handle charge = call.Payer()->Take(access::Item::kWatches);
  call.node().meters().Add(self, meter);
  return New<Inspector>(Inspector{
      self, std::move(charge), meter,
      Handle([node = call.node().shared_from_this(), meter] { node->meters().Remove(meter); })});
}

// So that a trace hands out no references.
Value Described(Value value) {
  if (const Ref* object = value.If<Ref>())
    return Value::Map{{"$object", std::string(object->GetClass().name())}};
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

void TraceOne(const std::shared_ptr<Feed>& feed, Invocation& invocation) {
  const Signature& signature = invocation.signature();
  Value::List arguments;
  for (std::size_t i = 0; i < signature.arguments.size(); ++i)
    arguments.push_back(Shown(*signature.arguments[i], invocation.argument_addresses()[i]));
  const auto report = [feed, selector = invocation.selector(), began = io::Now(),
                       caller = std::string(CallScope::context().caller.value_or("")),
                       arguments = std::move(arguments)](const char* outcome, Value value) {
    const std::chrono::nanoseconds time = io::Now() - began;
    feed->Push({selector.name(), Value::Map{{"caller", caller},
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

Ref StartTrace(Self self, std::string_view name, const Ref& sink) {
  const Selector selector = ExportedSelector(self, name);
  const std::shared_ptr<Feed> feed = Feed::To(sink);
  return MakeSubscription(feed,
                          Interpose(self.ref(), selector, When::kInstead,
                                    [feed](Invocation& call) { TraceOne(feed, call); }),
                          self);
}

Ref StartFault(Self self, std::string_view name, const Fault& fault) {
  const Selector selector = ExportedSelector(self, name);
  if (!(fault.fraction > 0 && fault.fraction <= 1))
    throw Error(Code::kBadArguments, "the fraction must be above 0, and at most 1");
  struct State {
    std::mutex mutex;
    std::condition_variable_any changed;
    double owed = 0;
    bool over = false;
  };
  const auto state = std::make_shared<State>();
  const auto hook = [state, fault](Invocation& /*invocation*/) {
    std::unique_lock lock(state->mutex);
    state->owed += fault.fraction;
    if (state->owed < 1) return;
    state->owed -= 1;
    const std::stop_token stop = CallScope::StopToken();
    state->changed.wait_for(lock, stop, Timeout(fault.delay).duration(),
                            [&] { return state->over; });
    if (!state->over && !fault.message.empty()) throw Error::Raised(fault.message);
  };
  Handle charge = ServedCall().Payer()->Take(access::Item::kWatches);
  const auto interposer =
      std::make_shared<Handle>(Interpose(self.ref(), selector, When::kBefore, hook));
  return New<Inspector>(Inspector{self, std::move(charge), nullptr, Handle([state, interposer] {
                                    const std::lock_guard lock(state->mutex);
                                    state->over = true;
                                    state->changed.notify_all();
                                  })});
}

}  // namespace

void DeclareAdminBuiltins() {
  constexpr Permission kAdminister = Needs(wire::Rights::ADMINISTER);
  Permissions& all = Permissions::OfBuiltins();
  Builder<Inspector> inspector = Define<Inspector>("objwire.Inspector");
  all.Declare(
      inspector, "objwire.read", kAdminister,
      [](const Inspector& self) {
        return self.meter != nullptr ? self.meter->Read() : std::vector<SelectorLoad>();
      },
      kThreadSafe);
  // Thread-safe, because they must work while the object is stuck.
  Builder<void> root = Extend(Class::Root());
  all.Declare(root, "objwire.meter", kAdminister, &StartMeter, kThreadSafe);
  all.Declare(
      root, "objwire.holders", kAdminister, [] { return AllHolders(ServedCall().node()); },
      kThreadSafe);
  all.Declare(root, "objwire.trace:sink:", kAdminister, &StartTrace, kThreadSafe);
  all.Declare(root, "objwire.inject:fault:", kAdminister, &StartFault, kThreadSafe);
}

}  // namespace objwire::calls
