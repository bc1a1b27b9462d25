// How a send in this process becomes a Call.
#pragma once

#include "objwire/client/calls/route.h"

namespace objwire::calls {

// A send of the program's, which a proxy has forwarded. It runs on the sender's thread, under its
// CallScope. A blocking send waits here; any other waits only while the proxy's window is full.
void Send(Route& route, Invocation& invocation);

// A call of the library's own. It never waits, and the thread's CallScope has no say in it.
CallPtr SendInternal(NodeContext& node, const Ref& target, const internal::Key& key,
                     void* const* arguments, io::Deadline deadline);

// The same with types.
template <class R, SelectorLiteral Name, class... Args>
CallPtr SendTyped(NodeContext& node, const Ref& target, io::Deadline deadline,
                  const Args&... arguments) {
  const internal::Key* key = KeyOf(internal::SiteFor<R, Name, const Args&...>());
  return SendInternal(node, target, *key, internal::Addresses(internal::Pass(arguments)...).data(),
                      deadline);
}

// For a call that has ended.
template <class R>
Result<R> ResultOf(Call& call) {
  return Try([&call]() -> R { return internal::TakeResult<R>(call); });
}

// Has `done(const Result<R>&)` run once `call` has ended, as the node's own work.
template <class R, class Done>
void Afterwards(CallPtr call, Done done) {
  auto node = call->node().shared_from_this();
  Call::WhenEnded(std::move(call), [node = std::move(node), done = std::move(done)](Call& ended) {
    node->scheduler().Post([done, kept = CallPtr(&ended)] { done(ResultOf<R>(*kept)); });
  });
}

// Sends a call, and goes on as Afterwards does.
template <class R, SelectorLiteral Name, class Done, class... Args>
void Ask(NodeContext& node, const Ref& target, Clock::duration timeout, Done done,
         const Args&... arguments) {
  Afterwards<R>(SendTyped<R, Name>(node, target, io::Now() + timeout, arguments...),
                std::move(done));
}

}  // namespace objwire::calls
