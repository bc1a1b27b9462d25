// Lets a thread wait for the result of work that ends in a callback.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "objwire/client/calls/node_context.h"

namespace objwire::nodes {

// Calls `start(done)`, and blocks until `done` has been called. Gives nothing at the deadline, and
// throws kCancelled if the thread's CallScope is stopped.
template <class Start>
std::optional<Result<Ref>> AwaitRef(calls::NodeContext& node, io::Deadline deadline, Start start) {
  struct State {
    std::optional<Result<Ref>> result;
    std::atomic<bool> done{false};
    io::Signal changed;
  };
  const auto state = std::make_shared<State>();
  start([state](Result<Ref> result) {
    state->result.emplace(std::move(result));
    state->done = true;
    state->changed.Notify();
  });
  const std::stop_token stop = CallScope::StopToken();
  if (state->changed.WaitUntil(
          node.scheduler(), [&] { return state->done.load(); }, deadline, stop))
    return std::move(state->result);
  if (stop.stop_requested()) throw Error(Code::kCancelled, "the wait was cancelled");
  return std::nullopt;
}

}  // namespace objwire::nodes
