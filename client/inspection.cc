#include "objwire/client/inspection.h"

#include "objwire/client/io/thread.h"
#include "objwire/runtime/runtime.h"

namespace objwire {

void Explain(const std::function<void()>& send, Explanation& explanation) {
  io::Thread& thread = io::Thread::Current();
  thread.explanation = &explanation;
  const Handle done([&thread] { thread.explanation = nullptr; });
  send();
}

LoadMeter::LoadMeter(const Ref& object) : meter_(object.Send<Ref, "objwire.meter">()) {}

std::vector<SelectorLoad> LoadMeter::Read() const {
  return meter_.Send<std::vector<SelectorLoad>, "objwire.read">();
}

std::vector<Holding> Holders(const Ref& object) {
  return object.Send<std::vector<Holding>, "objwire.holders">();
}

Ref Trace(const Ref& object, std::string_view selector,
          std::function<void(const Update&)> callback) {
  const auto sink = [callback = std::move(callback)](const std::vector<Update>& batch) {
    for (const Update& update : batch) callback(update);
  };
  return object.SendAsync<Ref, "objwire.trace:sink:">(selector, sink).Get();
}

Ref Inject(const Ref& object, std::string_view selector, const Fault& fault) {
  return object.Send<Ref, "objwire.inject:fault:">(selector, fault);
}

}  // namespace objwire
