#include "objwire/client/calls/send.h"

#include <algorithm>

#include "objwire/client/calls/promise_route.h"
#include "objwire/client/calls/streaming.h"

namespace objwire::calls {
namespace {

CallContext ContextOfSend(const NodeContext& node, CallMode mode) {
  CallContext context{.mode = mode};
  if (mode != CallMode::kOneway) context.deadline = node.Deadline();
  if (mode != CallMode::kBlocking) return context;
  const internal::Chain& outer = CallScope::context().chain;
  context.chain = {outer.secret != 0 ? outer.secret : CallingThread::Current().NewChain(),
                   CallScope::served() != nullptr ? outer.depth + 1 : 0};
  return context;
}

// In each of these, `sent` is a second count on `call`.
void SendAndWait(Route& route, const CallPtr& call, CallPtr sent) {
  io::Thread::Current().ThrowIfDoingIo();
  CallingThread& thread = CallingThread::Current();
  if (Call* const served = Call::Current()) call->SetParent(*served);
  Explanation* const explanation = std::exchange(thread.wanted_explanation, nullptr);
  if (explanation != nullptr) [[unlikely]] {
    call->set_explain(Explain::kTimingAndCallers);
    call->set_probe(std::make_unique<Probe>());
  }
  const Yield yield;
  ChainWait wait(call->node(), call->context().chain.secret);
  route.Start(std::move(sent), WhenFull::kQueue);
  thread.PrepareNewChain();
  wait.Await(*call);
  if (explanation != nullptr) *explanation = call->probe()->ToExplanation();
  call->Await();
}

void SendWithinWindow(Route& route, const CallPtr& call, CallPtr sent) {
  NodeContext& node = call->node();
  io::Signal& opened = node.window_opened();
  io::Deadline deadline = call->deadline();
  for (std::uint64_t seen = opened.count(); !route.Start(std::move(sent), WhenFull::kRefuse);
       seen = opened.count(), sent = call) {
    if (!deadline) deadline = node.Deadline();
    const auto changed = [&] { return opened.count() != seen; };
    if (!opened.WaitUntil(node.scheduler(), changed, deadline, CallScope::StopToken()) ||
        io::HasPassed(deadline)) {
      return call->Reject(Error(
          Code::kOverloaded,
          "the object has not kept up with the calls sent to it; send fewer, or wait for answers"));
    }
  }
}

bool IsOpenPromise(const Ref& ref) {
  const PromiseRoute* promise = ref.If<PromiseRoute>();
  return promise != nullptr && !promise->Current();
}

void SendOneway(Route& route, CallPtr call, CallPtr sent) {
  const bool passes_promise = std::ranges::any_of(call->arguments().references, IsOpenPromise);
  SendWithinWindow(route, call, std::move(sent));
  // The sender hears only of a refusal here. What comes back, however soon, is for Flush.
  if (call->done() && !call->started()) return call->Await();
  route.node().oneway_calls().Track(route, std::move(call), passes_promise);
}

}  // namespace

void Send(Route& route, Invocation& invocation) {
  NodeContext& node = route.node();
  node.ThrowIfForked();
  const CallMode mode = invocation.mode();
  const Signature& signature = invocation.signature();
  CallPtr call;
  try {
    call = Call::FromSend(node, WireMessage::Of(*invocation.key()), route.self(),
                          ContextOfSend(node, mode), invocation.result_address());
    const TargetDestination to(call->sent_to());
    proto::Encode(signature.arguments, invocation.argument_addresses(), call->arguments(), &to);
  } catch (Error& error) {
    throw std::move(error)
        .Within("[" + route.Name() + " " + Printable(invocation.selector().name()) + "]")
        .AsRemote();
  }
  if (mode == CallMode::kAsync && signature.result->kind == Kind::kObject) call->MakePromise();
  CallPtr sent = call->ShareWhileNew();
  if (mode != CallMode::kOneway && CallScope::Active()) {
    const Clock::duration left = call->deadline().value() - io::Now();
    call->set_patience(left);
    if (left <= Clock::duration::zero()) call->Interrupt(Code::kDeadline);
    if (std::stop_token stop = CallScope::StopToken(); stop.stop_possible())
      call->CancelOn(std::move(stop));
  }
  if (call->arguments().has_streams && mode != CallMode::kOneway) [[unlikely]]
    TimeOutOnSilence(call);

  if (mode == CallMode::kBlocking) return SendAndWait(route, call, std::move(sent));
  if (mode == CallMode::kOneway) return SendOneway(route, std::move(call), std::move(sent));
  SendWithinWindow(route, call, std::move(sent));
  invocation.Defer(std::move(call));
}

CallPtr SendInternal(NodeContext& node, const Ref& target, const internal::Key& key,
                     void* const* arguments, io::Deadline deadline) {
  CallPtr call = Call::FromSend(node, WireMessage::Of(key), target,
                                {.mode = CallMode::kAsync, .deadline = deadline});
  const Result<void> encoded =
      Try([&] { proto::Encode(key.signature->arguments, arguments, call->arguments()); });
  encoded.ok() ? void(Dispatch(target, call)) : call->Reject(encoded.error());
  return call;
}

}  // namespace objwire::calls
