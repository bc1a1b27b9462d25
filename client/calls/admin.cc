#include "objwire/client/calls/admin.h"

#include <condition_variable>

#include "objwire/client/calls/holders.h"
#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/route.h"

namespace objwire::calls {
namespace {

Call& ServedCall() {
  if (Call::Current() == nullptr) throw Error(Code::kMisuse, "only a proxy can be inspected");
  return *Call::Current();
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

Selector ExportedSelector(Self self, std::string_view name) {
  const Selector selector = Selector::Find(name);
  if (!selector || IsBuiltin(name) || (self.ref().GetClass().FlagsOf(selector) & kExported) == 0)
    throw Error(Code::kNoSuchSelector, "the object exports no selector " + Printable(name));
  return selector;
}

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
  all.Declare(root, "objwire.inject:fault:", kAdminister, &StartFault, kThreadSafe);
}

}  // namespace objwire::calls
