#include "objwire/client/calls/service.h"

#include <array>

#include "objwire/client/calls/guard.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/dispatch.h"

namespace objwire::calls {
namespace {

using internal::ClassData;
using internal::IsaOf;

// Class::FlagsOf takes the runtime's lock, so each thread remembers recent answers.
MethodFlags FlagsOf(ClassData* cls, const internal::Key* key) {
  struct Entry {
    const ClassData* cls;
    const internal::Key* key;
    std::uint64_t epoch;
    MethodFlags flags;
  };
  static constinit thread_local std::array<Entry, 16> recent{};
  const std::uint64_t epoch = internal::method_epoch.load(std::memory_order_acquire);
  Entry& entry = recent[(reinterpret_cast<std::uintptr_t>(key) / 8 +
                         reinterpret_cast<std::uintptr_t>(cls) / 64) %
                        recent.size()];
  if (entry.cls != cls || entry.key != key || entry.epoch != epoch)
    entry = {cls, key, epoch, Class(cls).FlagsOf(key->selector)};
  return entry.flags;
}

// Null if the send would be interposed or forwarded.
Imp PlainMethod(ClassData& cls, const internal::Key* key) {
  if (auto imp = AcquireImp(*FindSlot(&cls, key))) return Imp(std::move(imp));
  internal::Plan plan = ResolveAndCache(cls, key);
  return plan.interposers.empty() ? std::move(plan.imp) : Imp();
}

void ConvertArguments(const Call& call, const Signature& declared,
                      const internal::TypedStorage& arguments, std::vector<Value>& boxed) {
  const Signature& sent = call.message().signature();
  if (sent.arguments.size() != declared.arguments.size())
    throw Error(Code::kBadArguments, "the number of arguments differs");
  if (declared.result->kind == Kind::kVoid && sent.result->kind != Kind::kVoid &&
      sent.result->kind != Kind::kValue) {
    throw Error(Code::kBadArguments, "it returns nothing");
  }
  const std::string_view bytes = call.arguments.bytes.view();
  if (call.message().ArgumentsMatch(declared))
    return proto::Decode(bytes, call.arguments.references, declared.arguments, arguments.data());
  boxed = proto::DecodeDynamic(bytes, call.arguments.references, sent.arguments);
  for (std::size_t i = 0; i < boxed.size(); ++i) {
    try {
      internal::CheckUnits(*sent.arguments[i], *declared.arguments[i]);
      Unbox(boxed[i], *declared.arguments[i], arguments[i]);
    } catch (Error& error) {
      throw std::move(error).Within("argument " + std::to_string(i + 1));
    }
  }
}

// A result is encoded into the thread's spare payload, so that a warm call allocates nothing.
class ScratchPayload {
 public:
  ScratchPayload() { payload.bytes.swap(Spare()); }
  ScratchPayload(const ScratchPayload&) = delete;
  ScratchPayload& operator=(const ScratchPayload&) = delete;
  ~ScratchPayload() {
    payload.bytes.Clear(std::size_t{256} << 10);
    payload.bytes.swap(Spare());
  }

  proto::Payload payload;

 private:
  static proto::Buffer& Spare() { return io::Thread::Current().spare_buffer; }
};

}  // namespace

void Service::Begin(CallPtr call, Ref object) {
  ClassData* const cls = IsaOf(object.object());
  const internal::Key* key = call->message().FindKey();
  const MethodFlags flags = key != nullptr ? FlagsOf(cls, key) : kNoFlags;
  if ((flags & kExported) == 0) {
    call->Reject(Error(Code::kNoSuchSelector, std::string(object.GetClass().name()) +
                                                  " exports no selector " +
                                                  Printable(call->message().name()) +
                                                  "; `objwire describe` lists what it does"));
    return Drop(std::move(object));
  }
  // A root answers by the rights of the connection, which are not those of a relayed caller.
  if (!call->relayed_for.empty() && object.object() == call->context().root) {
    return call->Reject(Error(Code::kDenied, "a node's root object cannot be handed on"));
  }
  if (call->only_if_idempotent && (flags & kIdempotent) == 0) {
    call->Reject(Error(Code::kPeerLost, "not tried again, as the method is not idempotent"));
    return Drop(std::move(object));
  }

  if (Meters& meters = call->context().meters;
      (call->explain != 0 || meters.any()) && call->origin != nullptr) [[unlikely]] {
    call->probe = std::make_unique<Probe>();
    if (!call->message().name().starts_with("objwire.")) call->probe->meters = meters.Of(object);
  }

  Service& service = call->service();
  io::Scheduler& scheduler = call->context().scheduler();
  const bool serial =
      (flags & kThreadSafe) == 0 &&
      (cls->is_hidden ? cls->super() : cls)->concurrency != Concurrency::kConcurrent;
  CallQueue* const queue = serial ? &CallQueue::Of(object) : nullptr;
  service.target_ = std::move(object);
  service.queue_ = nullptr;
  service.reentered_ = queue;
  // From here another thread may run and free the call, unless this one keeps a count.
  const CallPtr nested = call->depth > 0 ? call : CallPtr();
  const std::uint64_t chain = call.Leak()->chain;
  if (queue != nullptr) {
    if (chain != 0 && service.Reenter(*queue)) return;
    const Ref keep_queue = nested ? service.target_ : nullptr;
    if (!service.Enter(*queue)) {
      if (nested) {
        const Selector running = queue->running();
        nested->ReportWaiting(internal::DescribeSend(keep_queue.object(), key->selector) +
                              " was waiting for its object, which was busy with " +
                              (running ? running.name() : "its owner's own work"));
      }
      return;
    }
  }
  if (chain != 0 && service.MailToWaiter()) return;
  if (io::Task* task = service.Granted(&scheduler)) scheduler.Post(task);
}

bool Service::Enter(CallQueue& queue) {
  reentered_ = nullptr;
  queue_ = &queue;
  queued_in_.store(&queue, std::memory_order_release);
  return queue.Enter(*this, call_.explain != 0);
}

void Service::WaitedBehind(std::string_view selector, std::string_view caller, std::size_t others) {
  if (call_.explain == 0 || call_.probe == nullptr || !call_.probe->behind.empty()) return;
  std::string& behind = call_.probe->behind = selector;
  if ((call_.explain & wire::NAME_CALLERS) != 0 && !caller.empty())
    behind.append(" from ").append(caller);
  if (others != 0) behind += ", and " + std::to_string(others) + " more";
}

bool Service::Reenter(CallQueue& queue) {
  io::Thread* const holder = queue.holder();
  if (holder == nullptr || !holder->Mail(call_.chain, this)) return false;
  holder->Wake();
  return true;
}

bool Service::MailToWaiter() {
  io::Thread* const waiter = call_.context().FindWaiter(call_.chain);
  if (waiter == nullptr) return false;
  // A callback belongs to the send that passed it, whichever thread that is on.
  const bool fit = !NeedsExecutor() || waiter->executor_of == &call_.context().scheduler() ||
                   IsaOf(target_.object())->is_callback;
  if (!fit || !waiter->Mail(call_.chain, this)) return false;
  waiter->Wake();
  return true;
}

void Service::RunMail(io::Thread& thread) {
  // The depth in a frame is only the peer's word.
  static constinit thread_local std::uint32_t nesting = 0;
  const std::uint64_t chain = thread.OpenMailbox(0);  // While it runs a call, it is not waiting.
  ++nesting;
  while (io::Task* task = thread.TakeMail()) {
    auto* const service = static_cast<Service*>(task);
    const auto context = service->call_.context().shared_from_this();
    CallQueue* const queue = service->reentered_;
    if (queue != nullptr && queue->holder() != &thread && !service->Enter(*queue)) continue;
    const bool too_deep = nesting > proto::kMaxDepth;
    if (io::Task* next = service->Execute(too_deep ? std::optional(TooDeep()) : std::nullopt))
      context->scheduler().Post(next);
  }
  --nesting;
  thread.OpenMailbox(chain);
}

bool Service::NeedsExecutor() const {
  return call_.context().options().executor && target_.object() != call_.context().root;
}

io::Task* Service::Granted(const io::Scheduler* scheduler) {
  Context& context = call_.context();
  if (NeedsExecutor()) {
    // An executor that drops the function must not leave the turn taken.
    auto wanted = std::make_shared<bool>(false);
    const auto once = std::make_shared<Handle>([this, wanted, owner = context.shared_from_this()] {
      if (io::Task* next = Execute(
              *wanted ? std::nullopt
                      : std::optional(Error(Code::kGone, "the owner's executor has stopped"))))
        owner->scheduler().Post(next);
    });
    context.Execute([once, wanted] {
      *wanted = true;
      once->Reset();
    });
    return nullptr;
  }
  if (scheduler == &context.scheduler()) return this;
  context.shared_from_this()->scheduler().Post(this);
  return nullptr;
}

bool Service::Withdraw() {
  CallQueue* const queue = queued_in_.load(std::memory_order_acquire);
  if (queue == nullptr || !queue->Withdraw(*this)) return false;
  Dequeued();
  return true;
}

void Service::RejectWithdrawn(Error error) {
  const auto call = CallPtr::Adopt(&call_);
  Drop(std::move(target_));
  call->Reject(std::move(error));
}

io::Task* Service::Execute(const std::optional<Error>& refusal) {
  const auto call = CallPtr::Adopt(&call_);
  if (!call->MarkRunning() || io::CoarseNow() > call->deadline) {
    call->Reject(call->InterruptionError(Ran::kNo));
  } else if (refusal) {
    call->Reject(*refusal);
  } else if (call->context().abandoned()) {
    call->Reject(ObjectGone("its node was closed"));
  } else {
    if (queue_ != nullptr)
      queue_->Begin(io::Thread::Current(), call->message().FindKey()->selector);
    if (call->probe != nullptr && call->origin != nullptr) call->probe->started = Clock::now();
    const CallScope scope(call.get(), call->deadline);
    Invoke();
  }
  const Ref target = std::move(target_);
  if (queue_ != nullptr && queue_->curious()) [[unlikely]]
    queue_->TellWaiters(call->message().name(), call->Caller());
  return queue_ != nullptr ? queue_->Leave(&call->context().scheduler()) : nullptr;
}

void Service::Invoke() {
  const WireMessage& message = call_.message();
  const internal::Key* key = message.FindKey();
  internal::Object* const self = target_.object();
  bool started = false;
  try {
    for (Ref& argument : call_.arguments.references) argument = Guard::Home(argument);
    const Imp imp = PlainMethod(*IsaOf(self), key);
    std::vector<Value> boxed;
    if (!imp) {
      boxed = proto::DecodeDynamic(call_.arguments.bytes.view(), call_.arguments.references,
                                   message.signature().arguments);
      started = true;
      return AnswerLater(PerformLater(self, key->selector, boxed, Invocation::Mode::kAsync));
    }
    const Signature& declared = imp.signature();
    const internal::TypedStorage result(*declared.result);
    internal::PromisePtr later;
    {
      const internal::TypedStorage arguments(declared.arguments);
      try {
        ConvertArguments(call_, declared, arguments, boxed);
      } catch (Error& error) {
        throw std::move(error).Within(internal::DescribeSend(self, key->selector) + " is " +
                                      ToString(declared) + " but was sent as " +
                                      ToString(message.signature()));
      }
      call_.arguments.references.clear();  // So that their release leaves ahead of the answer.
      started = true;
      later = imp.data()->code.frame_entry(self, key->selector, imp.data(), arguments.data(),
                                           result[0]);
    }
    if (later) return AnswerLater(std::move(later));
    AnswerWith(*declared.result, result[0], message.ResultMatches(declared));
  } catch (...) {
    started ? Raise(Error::Current()) : call_.Reject(Error::Current().With(Ran::kNo));
  }
}

void Service::AnswerLater(internal::PromisePtr promise) {
  internal::Promise::Then(
      std::move(promise), [call = CallPtr(&call_)](const internal::Promise& done) {
        if (done.error() != nullptr) return call->service().Raise(*done.error());
        call->service().AnswerWith(
            done.type(), done.result(),
            proto::SameWireForm(done.type(), *call->message().signature().result));
      });
}

void Service::AnswerWith(const Type& type, void* value, bool same_form) {
  // A method that was told to stop may return anything, so that is not its answer.
  if (call_.interrupted()) return call_.Reject(call_.InterruptionError(Ran::kMaybe));
  const Type* wanted = call_.message().signature().result;
  ScratchPayload scratch;
  try {
    if (wanted->kind != Kind::kVoid && same_form) {
      const Type* declared = &type;
      proto::Encode({&declared, 1}, &value, scratch.payload);
    } else if (wanted->kind != Kind::kVoid) {
      internal::CheckUnits(type, *wanted);
      const Value boxed = Box(type, value);
      proto::EncodeDynamic({&wanted, 1}, {&boxed, 1}, scratch.payload);
    }
  } catch (...) {
    return call_.Reject(Error::Current().Within("the result").With(Ran::kMaybe));
  }
  call_.Answer(scratch.payload.bytes.view(), scratch.payload.references);
}

void Service::Raise(Error error) {
  if (call_.interrupted()) return call_.Reject(call_.InterruptionError(Ran::kMaybe));
  // The failure of a send that the method made says nothing about this call's own target.
  const Code code = error.code();
  const bool of_the_chain =
      code == Code::kDeadline || code == Code::kCancelled || code == Code::kTooDeep;
  const bool nested = error.remote() || (code == Code::kNoSuchSelector &&
                                         !call_.message().name().starts_with("objwire."));
  call_.Reject(
      std::move(error).With(nested && !of_the_chain ? Code::kRaised : code).With(Ran::kMaybe));
}

Yield::Yield() {
  Call* const call = Call::Current();
  if (call == nullptr) return;
  const Service& service = call->service();
  if (service.queue_ == nullptr || service.queue_->holder() != &io::Thread::Current() ||
      service.target_.GetClass().concurrency() != Concurrency::kYielding) {
    return;
  }
  queue_ = service.queue_;
  static_cast<void>(queue_->Leave(nullptr));
}

Yield::~Yield() {
  if (queue_ != nullptr) queue_->Join();
}

}  // namespace objwire::calls
