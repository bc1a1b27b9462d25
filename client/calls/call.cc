#include "objwire/client/calls/call.h"

#include "objwire/client/calls/guard.h"
#include "objwire/client/calls/promise_route.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

using std::memory_order_relaxed;
using std::memory_order_release;

constexpr std::size_t kKeptMessageBytes = 512;
constexpr std::size_t kKeptArgumentBytes = std::size_t{256} << 10;

}  // namespace

Error TooDeep() {
  return {Code::kTooDeep, "calls are nested more than 64 deep; look for endless recursion"};
}

const access::Rights& RightsOfCaller() {
  const Call* call = Call::Current();
  return call != nullptr && call->origin != nullptr ? call->origin->rights()
                                                    : *access::Rights::OfBroker();
}

// Spare calls, with their buffers, so that a warm call allocates nothing. Each thread keeps its
// own.
struct Call::Pool {
  static constexpr std::size_t kMostCalls = 512;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20;

  static Pool* Current() {
    static constinit thread_local Pool* current = nullptr;
    static constinit thread_local bool ended = false;
    if (current == nullptr && !ended) [[unlikely]] {
      static thread_local Pool pool;
      static thread_local const Handle end(
          [] { std::tie(current, ended) = std::pair(nullptr, true); });
      current = &pool;
    }
    return current;
  }

  std::vector<std::unique_ptr<Call>> spare;
  std::size_t bytes = 0;
};

CallPtr Call::Make(Context& context, const WireMessage& message) {
  Pool* const pool = Pool::Current();
  Call* call = nullptr;
  if (pool != nullptr && !pool->spare.empty()) {
    call = pool->spare.back().release();
    pool->spare.pop_back();
    pool->bytes -= call->arguments.bytes.capacity();
  } else {
    call = new Call;
  }
  call->context_ = &context;
  call->message_ = &message;
  return CallPtr::Adopt(call);
}

void Call::Destroy() {
  canceller_.reset();
  Clear();
  Drop(arguments.references);
  arguments.references.clear();
  if (arguments.references.capacity() > 16) arguments.references.shrink_to_fit();
  for (Ref* ref : {&sent_to, &promise, &supervisor_owner, &guard}) {
    if (*ref) Drop(std::move(*ref));
  }
  origin.reset();
  relayed_for.clear();
  if (message_owner_ != nullptr && message_owner_->serialized().size() > kKeptMessageBytes)
    message_owner_.reset();
  parent = {};
  supervisor = nullptr;
  first_error.reset();
  probe.reset();
  explain = 0;
  chain = sequence = depth = attempts = 0;
  only_if_idempotent = own_continuation = past_gone = blocking_ = started_ = false;
  settled_.store(false, memory_order_relaxed);
  interruption_.store({}, memory_order_relaxed);
  if (stop_.stop_possible()) stop_ = std::stop_source(std::nostopstate);
  waiting_.clear();

  Pool* const pool = Pool::Current();
  if (pool == nullptr || pool->spare.size() == Pool::kMostCalls) return delete this;
  arguments.bytes.Clear(std::min(kKeptArgumentBytes, Pool::kMostBytes - pool->bytes));
  pool->bytes += arguments.bytes.capacity();
  pool->spare.emplace_back(this);
}

CallPtr Call::FromSend(Context& context, const WireMessage& message, bool blocking, void* result) {
  CallPtr call = Make(context, message);
  call->Prepare(*message.signature().result, blocking ? result : nullptr);
  if (blocking) {
    call->blocking_ = true;
    call->waiter_.store(&io::Thread::Current(), memory_order_relaxed);
    call->state_.store(kAwaited, memory_order_relaxed);
  }
  return call;
}

CallPtr Call::FromPeer(Context& context, const std::shared_ptr<const WireMessage>& message,
                       std::shared_ptr<Peer> origin, std::uint32_t id) {
  CallPtr call = Make(context, *message);
  if (call->message_owner_ != message) call->message_owner_ = message;
  call->origin = std::move(origin);
  call->origin_id_ = id;
  return call;
}

std::shared_ptr<access::Account> Call::Payer() const {
  std::shared_ptr<access::Account> account = origin != nullptr ? origin->account() : nullptr;
  if (account != nullptr) return account;
  return context().accounts().Of(origin != nullptr ? std::string(Caller()) : "this process");
}

void Call::Answer(std::string_view result, std::span<const Ref> references) {
  if (references.empty() && !promise) [[likely]]
    return Deliver(result, references);
  const auto is_guard = [](const Ref& ref) { return ref.If<Guard>() != nullptr; };
  std::vector<Ref> replaced;
  if (!references.empty() &&
      (origin != nullptr ? static_cast<bool>(guard) : std::ranges::any_of(references, is_guard))) {
    for (const Ref& object : references) {
      replaced.push_back(origin != nullptr ? guard.If<Guard>()->WrapResult(object)
                                           : Guard::Home(object));
    }
    references = replaced;
  }
  if (promise) [[unlikely]] {
    const Ref object = references.empty() ? nullptr : references[0];
    if (!promise.If<PromiseRoute>()->Resolve(object)) {
      // Pipelined calls are still on their way to the object by another path than later calls
      // would take. The answer waits for a last message along that path.
      return Then(Ping(context(), promise, deadline),
                  [self = CallPtr(this), result = std::string(result), object](Promise& /*ping*/) {
                    self->Deliver(result, {&object, 1});
                  });
    }
  }
  Deliver(result, references);
}

void Call::ReadProbe(bool failed) {
  if (origin == nullptr) return;
  const Clock::time_point now = Clock::now();
  for (const auto& meter : probe->meters)
    meter->Record(message().name(), now - probe->arrived, failed);
  if (explain == 0) return;
  wire::Timing timing;
  timing.set_waiting_ns((probe->started.value_or(now) - probe->arrived).count());
  timing.set_running_ns((now - probe->started.value_or(now)).count());
  timing.set_behind(probe->behind);
  origin->ReportTiming(origin_id_, *this, std::move(timing));
}

void Call::ReportTiming(wire::Timing timing, std::string route) {
  if (origin != nullptr) {
    timing.set_relays(timing.relays() + 1);
    return origin->ReportTiming(origin_id_, *this, std::move(timing));
  }
  const std::lock_guard lock(lock_);
  probe->timing = std::move(timing);
  probe->route = std::move(route);
}

void Call::Explain(Explanation& explanation) const {
  explanation = {.total = Clock::now() - probe->arrived};
  const std::lock_guard lock(lock_);
  if (!probe->timing) return;
  const std::uint32_t relays = probe->timing->relays();
  explanation.route = (relays == 0   ? "direct, to "
                       : relays == 1 ? "relayed by "
                                     : "relayed " + std::to_string(relays) + " times, first by ") +
                      probe->route;
  explanation.waiting = std::chrono::nanoseconds(probe->timing->waiting_ns());
  explanation.running = std::chrono::nanoseconds(probe->timing->running_ns());
  explanation.behind = Printable(probe->timing->behind(), 1000);
}

void Call::Deliver(std::string_view result, std::span<const Ref> references) {
  if (probe != nullptr) [[unlikely]]
    ReadProbe(false);
  if (origin != nullptr) return origin->Answer(origin_id_, *this, result, references, nullptr);
  if (settled_.exchange(true, std::memory_order_acq_rel)) return;
  if (const Type* wanted = &type(); wanted->kind != Kind::kVoid) {
    try {
      void* const address = this->result();
      proto::Decode(result, references, {&wanted, 1}, &address);
    } catch (...) {
      return Fail(
          Error::Current().Within("the result").Within(Describe()).With(Ran::kMaybe).AsRemote());
    }
  }
  Finish();
}

void Call::Reject(Error error) {
  if (supervisor != nullptr && !interrupted() && supervisor->Retry(*this, error)) return;
  if (first_error != nullptr && first_error->may_have_run() && !error.may_have_run())
    error = *first_error;
  if (promise) promise.If<PromiseRoute>()->Break(error);
  if (probe != nullptr) ReadProbe(true);
  if (origin != nullptr) return origin->Answer(origin_id_, *this, {}, {}, &error);
  FailSender(std::move(error));
}

std::string Call::Describe() const {
  const Route* route = RouteOf(sent_to);
  return "[" + (route != nullptr ? route->Name() : std::string(sent_to.GetClass().name())) + " " +
         Printable(message().name()) + "]";
}

void Call::FailSender(Error error) {
  if (settled_.exchange(true, std::memory_order_acq_rel)) return;
  Fail(std::move(error).Within(Describe()).AsRemote());
}

Error Call::InterruptionError(Ran ran) const {
  const Code reason = interrupted().value_or(Code::kDeadline);
  std::string text = reason == Code::kDeadline ? "the deadline passed" : "the call was cancelled";
  text += ran == Ran::kNo ? " before the method started" : "; the method may have run";
  const std::lock_guard lock(lock_);
  if (!waiting_.empty()) text += "; " + waiting_;
  return {reason, text, ran};
}

void Call::Interrupt(Code reason) {
  if (Code none{}; !interruption_.compare_exchange_strong(none, reason)) return;
  std::unique_lock lock(lock_);
  const Ran ran = started_ ? Ran::kMaybe : Ran::kNo;
  const std::shared_ptr<Peer> peer = sent_on_ != nullptr ? sent_on_->shared_from_this() : nullptr;
  const std::uint32_t id = sent_id_;
  std::stop_source stop = stop_;
  const bool withdrawn = service_.Withdraw();
  lock.unlock();
  if (peer != nullptr) peer->Cancel(id, *this);
  stop.request_stop();
  if (withdrawn) return service_.RejectWithdrawn(InterruptionError(Ran::kNo));
  if (origin == nullptr) return FailSender(InterruptionError(ran));
  // A relayed call is now charged to the next connection alone, which may be the one that is stuck.
  if (peer == nullptr) return;
  const Error error = InterruptionError(ran);
  origin->Answer(origin_id_, *this, {}, {}, &error);
}

void Call::ReportWaiting(const std::string& reason) {
  {
    const std::lock_guard lock(lock_);
    waiting_ = reason;
  }
  if (origin != nullptr) origin->ReportWaiting(origin_id_, *this, reason);
  if (parent) parent->ReportWaiting(reason);
}

void Call::CancelOn(std::stop_token stop) { canceller_.emplace(std::move(stop), Canceller{this}); }

std::stop_token Call::StopToken() {
  const std::lock_guard lock(lock_);
  if (!stop_.stop_possible()) {
    stop_ = {};
    if (interrupted()) stop_.request_stop();
  }
  return stop_.get_token();
}

bool Call::MarkSent(Peer& peer, std::uint32_t id) {
  const std::lock_guard lock(lock_);
  if (interrupted()) return false;
  sent_on_ = &peer;
  sent_id_ = id;
  started_ = started_ || id != Peer::kNotYetSent;
  return true;
}

void Call::MarkUnsent() {
  const std::lock_guard lock(lock_);
  sent_on_ = nullptr;
}

bool Call::MarkRunning() {
  const std::lock_guard lock(lock_);
  service_.Dequeued();
  if (interrupted()) return false;
  started_ = true;
  return true;
}

Ref Call::Pipeline() { return promise; }

void Call::Block() {
  context().ThrowIfForked();
  waiter_.store(&io::Thread::Current(), memory_order_release);
  state_.fetch_or(kAwaited, std::memory_order_acq_rel);
  const Yield yield;
  context().scheduler().WaitUntil([this] { return done(); });
}

void Call::AwaitServingChain(io::Thread& thread) {
  for (;;) {
    const auto over = [&] { return done() || thread.has_mail(); };
    if (thread.while_waiting == nullptr) {
      context().scheduler().WaitUntil(over);
    } else if (context().scheduler().WaitUntil(over,
                                               io::CoarseNow() + std::chrono::milliseconds(50));
               !over()) {
      (*thread.while_waiting)();
      continue;
    }
    if (!thread.has_mail()) return;
    Service::RunMail(thread);
  }
}

void Call::LogFailure() {
  own_continuation = true;
  Then(CallPtr(this), [](const Promise& done) {
    if (done.error() != nullptr)
      io::LogWarning("a one-way call failed: " + done.error()->message());
  });
}

void Call::ScheduleContinuation() {
  if (own_continuation) return RunContinuation();
  if (!context().options().executor) return context().scheduler().Post(this);
  // An executor that drops the function has the continuation run at that moment instead.
  const auto once = std::make_shared<Handle>([this] { Run(); });
  context().Execute([once] { once->Reset(); });
}

io::Task* Call::Run() {
  RunContinuation();
  return nullptr;
}

void Call::ContinuationThrew(const Error& error) {
  io::LogWarning("a completion threw: " + error.message());
}

}  // namespace objwire::calls
