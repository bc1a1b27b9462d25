#include "objwire/client/calls/streaming.h"

#include <algorithm>

#include "objwire/client/calls/route.h"

namespace objwire::calls {

Class StreamObject::Definition() {
  static const Class cls = Define<StreamObject>("objwire.StreamObject");
  return cls;
}

void TimeOutOnSilence(const CallPtr& call) {
  const Clock::time_point first = call->deadline().value();
  const Clock::duration patience =
      call->patience().value_or(call->node().options().call_timeout.duration());
  call->set_patience(patience);
  call->LiftDeadline();
  std::vector<std::shared_ptr<const std::atomic<Clock::time_point>>> streams;
  for (const Ref& reference : call->arguments().references) {
    if (const auto* stream = reference.If<StreamObject>()) streams.push_back(stream->last_moved);
  }
  if (streams.empty()) return;
  call->node().deadlines().Keep(call, [first, patience, streams = std::move(streams)] {
    Clock::time_point deadline = first;
    for (const auto& last_moved : streams)
      deadline = std::max(deadline, last_moved->load() + patience);
    return deadline;
  });
}

void IntroduceStreams(const Call& call, std::span<const Ref> references) {
  for (const Ref& reference : references) {
    Route* const route = RouteOf(reference);
    if (route == nullptr) continue;
    if (call.patience()) route->set_patience(*call.patience());
    if (const Selector selector = Selector::Find(call.message().name()))
      route->set_stream_selector(selector.name().data());
  }
}

void ReleaseStreams(Call& call) {
  Drop(call.arguments().references);
  call.arguments().references.clear();
}

}  // namespace objwire::calls
