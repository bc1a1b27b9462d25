// The class of every proxy, and how a send that it forwards becomes a Call.
#include "objwire/client/calls/promise_route.h"
#include "objwire/client/calls/route.h"

namespace objwire::calls {
namespace {

using Mode = Invocation::Mode;

// Keeps the thread open to calls of its chain from before the call leaves until its answer is in.
class OpenChain {
 public:
  OpenChain(Context& context, io::Thread& thread, std::uint64_t chain)
      : context_(context), thread_(thread), previous_(thread.OpenMailbox(chain)) {
    context_.AddWaiter(thread_);
  }
  OpenChain(const OpenChain&) = delete;
  OpenChain& operator=(const OpenChain&) = delete;
  ~OpenChain() {
    context_.RemoveWaiter(thread_);
    while (!thread_.CloseMailbox(previous_)) Service::RunMail(thread_);
  }

 private:
  Context& context_;
  io::Thread& thread_;
  const std::uint64_t previous_;
};

void JoinChain(Call& call, io::Thread& thread) {
  Call* const serving = Call::Current();
  if (serving != nullptr) {
    call.parent = CallPtr(serving);
    call.depth = serving->depth + 1;
  }
  call.chain = serving != nullptr && serving->chain != 0 ? serving->chain
                                                         : std::exchange(thread.next_chain, 0);
  if (call.chain == 0) call.chain = io::RandomSecret();
}

}  // namespace

Class Route::ProxyClass() {
  static const Class cls = [] {
    const Class root = DefineRoot("ProxyRoot");
    return Define<Route>("Proxy", root)
        .LocalMethod("forwardInvocation:", internal::Constant<&Route::Forward>{})
        .LocalMethod("respondsToSelector:",
                     [](Self self, Selector selector) {
                       return self.Send<bool, "objwire.exports:">(selector.name());
                     })
        .LocalMethod("conformsToProtocol:",
                     [](Self self, std::string_view name) {
                       return self.Send<bool, "objwire.conforms:">(name);
                     })
        .LocalMethod(
            "valueForKey:",
            [](Self self, std::string_view key) { return self.Send<Value, "objwire.get:">(key); })
        .LocalMethod("setValue:forKey:",
                     [](Self self, const Value& value, std::string_view key) {
                       self.Send<void, "objwire.set:to:">(key, value);
                     })
        .LocalMethod("objwire.print",
                     [](const Route& route) {
                       return "<proxy for " + route.Name() + (route.gone() ? ", gone>" : ">");
                     })
        .Register();
  }();
  return cls;
}

void Route::Forward(Invocation& invocation) {
  Context& node = context();
  node.ThrowIfForked();
  const Mode mode = invocation.mode();
  const Signature& signature = invocation.signature();
  CallPtr call;
  try {
    call = Call::FromSend(node, WireMessage::Of(*invocation.key()), mode == Mode::kBlocking,
                          invocation.result_address());
    proto::Encode(signature.arguments, invocation.argument_addresses(), call->arguments);
  } catch (Error& error) {
    throw std::move(error)
        .Within("[" + Name() + " " + Printable(invocation.selector().name()) + "]")
        .AsRemote();
  }
  call->sent_to = self();
  CallPtr sent = call->ShareWhileNew();
  call->deadline = mode == Mode::kOneway ? CallScope::kNoDeadline : node.Deadline();
  if (mode != Mode::kOneway && CallScope::Active()) {
    if (call->deadline <= Clock::now()) call->Interrupt(Code::kDeadline);
    if (std::stop_token stop = CallScope::StopToken(); stop.stop_possible())
      call->CancelOn(std::move(stop));
  }

  if (mode == Mode::kBlocking) {
    io::Thread& thread = io::Thread::Current();
    JoinChain(*call, thread);
    thread.ThrowIfLeading();
    Explanation* const explanation = std::exchange(thread.explanation, nullptr);
    if (explanation != nullptr) [[unlikely]] {
      call->explain = wire::EXPLAIN | wire::NAME_CALLERS;
      call->probe = std::make_unique<Probe>();
    }
    const Yield yield;
    const OpenChain open(node, thread, call->chain);
    Start(std::move(sent), Room::kAny);      // A thread can have only one such call under way.
    thread.next_chain = io::RandomSecret();  // While there is nothing else to do.
    call->AwaitServingChain(thread);
    if (explanation != nullptr) call->Explain(*explanation);
    return call->Await();
  }
  if (signature.result->kind == Kind::kObject) call->promise = PromiseRoute::Make(node);
  StartWhenRoom(call, std::move(sent));
  if (mode == Mode::kAsync) return invocation.Defer(std::move(call));
  if (call->done()) return call->Await();
  call->LogFailure();
}

void Route::StartWhenRoom(const CallPtr& call, CallPtr sent) {
  Context& node = context();
  std::optional<Clock::time_point> deadline;
  for (std::uint64_t seen = node.room_changes(); !Start(std::move(sent), Room::kRequired);
       seen = node.room_changes(), sent = call) {
    if (!deadline) deadline = call->oneway() ? node.Deadline() : call->deadline;
    if (!node.AwaitRoom(seen, *deadline, CallScope::StopToken())) {
      return call->Reject(Error(
          Code::kOverloaded,
          "the object has not kept up with the calls sent to it; send fewer, or wait for answers"));
    }
  }
}

}  // namespace objwire::calls
