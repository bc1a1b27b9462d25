#include "objwire/client/calls/route.h"

#include "objwire/client/calls/guard.h"
#include "objwire/client/calls/promise_route.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/class_data.h"

namespace objwire::calls {
namespace {

using Mode = Invocation::Mode;

constexpr std::uint8_t kMostRetries = 3;

class BrokenRoute final : public Route {
 public:
  BrokenRoute(Context& context, Error error)
      : context_(context.shared_from_this()), error_(std::make_unique<Error>(std::move(error))) {}

  bool Start(CallPtr call, Room /*room*/) override {
    call->Reject(*error_);
    return true;
  }
  Context& context() const override { return *context_; }
  std::string Name() const override { return "a lost object"; }

 private:
  const std::shared_ptr<Context> context_;
  const std::unique_ptr<const Error> error_;
};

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

Route::~Route() = default;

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

void Route::Supervise(Call& call) {
  if (call.supervisor == this) return;
  call.supervisor = this;
  if (call.sent_to.object() != self_) Drop(std::exchange(call.supervisor_owner, self()));
}

bool Route::PrepareRetry(Call& call, const Error& error) {
  const bool lost = error.code() == Code::kPeerLost && error.may_have_run();
  const bool refused = error.code() == Code::kGone && !error.may_have_run();
  if ((!lost && !refused) || call.attempts == kMostRetries) return false;
  if (call.promise && !call.promise.As<PromiseRoute>()->Unbind()) return false;
  ++call.attempts;
  // Only the callee knows whether the method is idempotent, so it is the one to refuse.
  call.only_if_idempotent = call.only_if_idempotent || lost;
  if (call.first_failure == nullptr || lost) call.first_failure = std::make_unique<Error>(error);
  return true;
}

void Route::MarkGone() {
  if (gone_.exchange(true)) return;
  std::unique_lock lock(notices_lock_);
  const std::unique_ptr<std::vector<Notice>> notices = std::move(notices_);
  lock.unlock();
  if (handed_on_) context().revoke(self());
  if (notices == nullptr) return;
  for (const Notice& notice : *notices) (*notice)();
}

Handle Route::WhenGone(std::function<void()> notice) {
  const auto added = std::make_shared<std::function<void()>>(std::move(notice));
  {
    const std::lock_guard lock(notices_lock_);
    if (!gone_) {
      if (notices_ == nullptr) notices_ = std::make_unique<std::vector<Notice>>();
      notices_->push_back(added);
      return Handle([this, proxy = self(), added] {
        if (context().forked()) return;
        const std::lock_guard lock(notices_lock_);
        if (notices_ != nullptr) std::erase(*notices_, added);
      });
    }
  }
  (*added)();
  return {};
}

Route* RouteOf(const Ref& ref) {
  static const internal::ClassData* const kProxy = internal::DataOf(Route::ProxyClass());
  if (!ref) return nullptr;
  const internal::ClassData* cls = IsaOf(ref.object());
  if (cls->super() != kProxy && !Inherits(cls, kProxy)) return nullptr;
  return &internal::InstanceOf<Route>(ref.object());
}

Ref Underlying(Ref ref, Guards guards) {
  for (std::uint32_t hops = 0; hops < proto::kMaxDepth; ++hops) {
    const Route* route = RouteOf(ref);
    Ref next = route != nullptr ? route->Current() : nullptr;
    if (!next || (guards == Guards::kKeep && ref.As<Guard>() != nullptr)) break;
    Drop(std::exchange(ref, std::move(next)));
  }
  return ref;
}

bool Relays(const Ref& ref) {
  Ref end = Underlying(ref);
  const Route* route = RouteOf(end);
  const bool relays = route != nullptr && route->peer() != nullptr;
  Drop(std::move(end));
  return relays;
}

bool IsGone(const Ref& ref) {
  const Route* route = RouteOf(ref);
  return route != nullptr && route->gone();
}

bool Dispatch(Ref target, CallPtr call, Room room) {
  Route* const route = RouteOf(target);
  if (route == nullptr) {
    if (call->origin == nullptr) call->context().KeepDeadline(call);
    Service::Begin(std::move(call), std::move(target));
    return true;
  }
  // Stand-ins can be made to point at each other.
  static constinit thread_local std::uint32_t hops = 0;
  if (hops == proto::kMaxDepth) {
    call->Reject(Error(Code::kTooDeep, "the object's proxies lead in a circle"));
    return true;
  }
  ++hops;
  const bool started = route->Start(std::move(call), room);
  --hops;
  Drop(std::move(target));
  return started;
}

void DropHeld(Ref ref) {
  if (io::Thread::Current().leading == nullptr) return;
  // No proxy's destructor runs the program's code, as each Drops what it holds.
  if (RouteOf(ref) == nullptr) io::Scheduler::Discard(std::move(ref));
}

Ref BrokenProxy(Context& context, Error error) {
  Ref proxy = Route::MakeProxy<BrokenRoute>("BrokenProxy", context, std::move(error));
  RouteOf(proxy)->MarkGone();
  return proxy;
}

CallPtr SendInternal(Context& context, const Ref& target, const internal::Key& key,
                     void* const* arguments, Clock::time_point deadline) {
  CallPtr call = Call::FromSend(context, WireMessage::Of(key), false, nullptr);
  call->sent_to = target;
  call->deadline = deadline;
  call->own_continuation = call->past_gone = true;
  const Result<void> encoded =
      Try([&] { proto::Encode(key.signature->arguments, arguments, call->arguments); });
  encoded.ok() ? void(Dispatch(target, call)) : call->Reject(encoded.error());
  return call;
}

CallPtr Ping(Context& context, const Ref& proxy, Clock::time_point deadline) {
  return SendInternal(context, proxy, *KeyOf(internal::SiteFor<void, "objwire.ping">()), nullptr,
                      deadline);
}

}  // namespace objwire::calls
