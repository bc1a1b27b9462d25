#include "objwire/client/inspection.h"

#include "objwire/client/calls/chain.h"
#include "objwire/client/calls/route.h"
#include "objwire/client/feeds/update_sink.h"
#include "objwire/runtime/runtime.h"

namespace objwire {

void Explain(const std::function<void()>& send, Explanation& explanation) {
  calls::CallingThread& thread = calls::CallingThread::Current();
  thread.wanted_explanation = &explanation;
  const Handle done([&thread] { thread.wanted_explanation = nullptr; });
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
  const calls::Route* route = calls::RouteOf(object);
  if (route == nullptr) throw Error(Code::kMisuse, "only a proxy can be inspected");
  const std::string name(selector);
  const auto typed = internal::UpdateCallback::Of<Value>(std::move(callback));
  const Ref sink = feeds::UpdateSink::Make(route->node(), name, typed)->Start().inbox().MakeSink();
  return Future<Ref>(
             internal::SendAsync(object.object(),
                                 &feeds::SubscribingKey("objwire.trace:sink:", typed, false),
                                 internal::Addresses(name, sink).data()))
      .Get();
}

Ref Inject(const Ref& object, std::string_view selector, const Fault& fault) {
  return object.Send<Ref, "objwire.inject:fault:">(selector, fault);
}

}  // namespace objwire
