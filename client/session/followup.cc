#include "objwire/client/session/followup.h"

#include "objwire/client/calls/promise_route.h"

namespace objwire::session {

void Followup::RunRare(calls::NodeContext& node, const calls::Connection& connection) {
  const std::unique_ptr<Rare> rare = std::move(rare_);
  for (const Ref& proxy : rare->gone) calls::RouteOf(proxy)->MarkGone();
  for (auto& [promise, remote, passage] : rare->promises) {
    if (passage.guard) remote = calls::Membrane::GuardResult(passage, std::move(remote));
    promise.If<calls::PromiseRoute>()->Bind(std::move(remote), connection);
  }
  for (calls::CallPtr& call : rare->waiting) node.deadlines().Keep(std::move(call));
  for (auto& [call, error] : rare->rejected) call->Reject(std::move(error));
  for (const calls::CallPtr& call : rare->cancelled) call->Interrupt(Code::kCancelled);
  for (std::vector<Ref>& references : rare->dropped) calls::Drop(references);
}

}  // namespace objwire::session
