#include "objwire/client/calls/call.h"

#include <algorithm>
#include <ranges>

#include "objwire/client/calls/promise_route.h"
#include "objwire/client/calls/streaming.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

using std::memory_order_relaxed;

constexpr std::size_t kKeptMessageBytes = 512;
constexpr std::size_t kKeptArgumentBytes = std::size_t{256} << 10;
constexpr std::size_t kKeptReferences = 16;

// Whether it could keep the I/O thread for more than about a millisecond.
bool IsSlowToDecode(const Type& type, std::size_t bytes, const proto::Payload& payload) {
  constexpr std::size_t kMostParsed = std::size_t{64} << 10;
  constexpr std::size_t kMostCopied = std::size_t{1} << 20;
  const bool is_copied = type.kind == Kind::kBytes || type.kind == Kind::kString;
  // An array takes its block as it is.
  if (type.kind != Kind::kArray || type.dtype == Dtype::kBool) bytes += payload.block_bytes();
  return bytes > (is_copied ? kMostCopied : kMostParsed);
}

PromiseRoute* IfBehindBarrier(const Ref& ref) {
  PromiseRoute* const promise = ref.If<PromiseRoute>();
  return promise != nullptr && promise->behind_barrier() ? promise : nullptr;
}

}  // namespace

Error TooDeep() {
  return {Code::kTooDeep, "calls are nested more than 64 deep; look for endless recursion"};
}

const access::Rights& RightsOfCaller() {
  const Call* call = Call::Current();
  if (call == nullptr) return *access::Rights::None();
  return call->origin() != nullptr ? call->origin()->rights() : *access::Rights::OfBroker();
}

// Spare calls, with their buffers, so that a warm call allocates nothing. Each thread has its own.
struct Call::Pool {
  static constexpr std::size_t kMostCalls = 512;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20;

  // Null while the thread is ending.
  static Pool* Current() {
    static constinit thread_local Pool* current = nullptr;
    static constinit thread_local bool ended = false;
    if (current == nullptr && !ended) [[unlikely]] {
      static thread_local Pool pool;
      static thread_local const Handle end([] {
        current = nullptr;
        ended = true;
      });
      current = &pool;
    }
    return current;
  }

  std::vector<std::unique_ptr<Call>> spare;
  std::size_t bytes = 0;
};

CallPtr Call::Make(NodeContext& node, const WireMessage& message, const CallContext& context) {
  Pool* const pool = Pool::Current();
  Call* call = nullptr;
  if (pool != nullptr && !pool->spare.empty()) {
    call = pool->spare.back().release();
    pool->spare.pop_back();
    pool->bytes -= call->arguments_.bytes.capacity();
  } else {
    call = new Call;
  }
  call->node_ = &node;
  call->message_ = &message;
  call->context_.mode = context.mode;
  call->context_.deadline = context.deadline;
  call->context_.chain = context.chain;
  return CallPtr::Adopt(call);
}

// No other thread has the call any more.
OBJWIRE_THREAD_SAFETY(no_thread_safety_analysis) void Call::Destroy() {
  canceller_.reset();
  Clear();
  Drop(arguments_.references);
  arguments_.references.clear();
  arguments_.ClearBlocks();
  if (arguments_.references.capacity() > kKeptReferences) arguments_.references.shrink_to_fit();
  Drop(std::move(promise_));
  Drop(std::move(retries_.supervisor_proxy));
  Drop(std::move(passage_.guard));
  Drop(std::move(sent_to_));
  origin_.reset();
  relayed_for_.clear();
  if (message_owner_ != nullptr && message_owner_->serialized().size() > kKeptMessageBytes)
    message_owner_.reset();
  parent_ = {};
  retries_ = {};
  passage_.checked = false;
  probe_.reset();
  result_payload_.bytes.Clear(0);
  result_payload_.ClearBlocks();
  patience_.reset();
  explain_ = Explain::kNothing;
  continues_in_place_ = may_pass_ = started_ = false;
  settled_.store(false, memory_order_relaxed);
  in_deadlines_.store(false, memory_order_relaxed);
  interruption_.store(kNotInterrupted, memory_order_relaxed);
  if (stop_.stop_possible()) stop_ = std::stop_source(std::nostopstate);
  waiting_.clear();
  sent_on_.reset();

  Pool* const pool = Pool::Current();
  if (pool == nullptr || pool->spare.size() == Pool::kMostCalls) return delete this;
  arguments_.bytes.Clear(std::min(kKeptArgumentBytes, Pool::kMostBytes - pool->bytes));
  pool->bytes += arguments_.bytes.capacity();
  pool->spare.emplace_back(this);
}

CallPtr Call::FromSend(NodeContext& node, const WireMessage& message, Ref target,
                       const CallContext& context, void* result) {
  CallPtr call = Make(node, message, context);
  call->context_.caller.reset();
  call->sent_to_ = std::move(target);
  const bool blocking = context.mode == CallMode::kBlocking;
  call->Prepare(message.own_result(), blocking ? result : nullptr);
  if (blocking) {
    call->waiter_.store(&io::Thread::Current(), memory_order_relaxed);
    call->state_.store(kAwaited, memory_order_relaxed);
  }
  return call;
}

CallPtr Call::FromPeer(NodeContext& node, const std::shared_ptr<const WireMessage>& message,
                       std::shared_ptr<Connection> origin, std::uint32_t id,
                       const CallContext& context, std::string_view relayed_for) {
  CallPtr call = Make(node, *message, context);
  if (call->message_owner_ != message) call->message_owner_ = message;
  if (!relayed_for.empty() && origin->role() == PeerRole::kBroker) {
    call->context_.caller = call->relayed_for_ = relayed_for;
  } else {
    call->context_.caller = origin->rights().identity();
  }
  call->origin_ = std::move(origin);
  call->origin_id_ = id;
  return call;
}

void Call::MakePromise() { promise_ = PromiseRoute::Make(node()); }

void Call::CancelOn(std::stop_token stop) { canceller_.emplace(std::move(stop), Canceller{this}); }

std::shared_ptr<access::Account> Call::Payer() const {
  if (origin_ != nullptr) {
    if (auto account = origin_->account()) return account;
  }
  return node().accounts().Of(std::string(context_.caller.value_or("this process")));
}

void Call::Answer(std::string_view result, std::span<const Ref> references) {
  if (references.empty() && !promise_) [[likely]]
    return Deliver(result, references);
  const Route* const route = references.empty() ? nullptr : RouteOf(references[0]);
  const Connection* const result_lies_over = route != nullptr ? route->connection() : nullptr;
  std::vector<Ref> guarded;
  if (origin_ != nullptr && passage_.guard) {
    for (const Ref& object : references) guarded.push_back(Membrane::GuardResult(passage_, object));
    references = guarded;
  }
  if (promise_)
    promise_.If<PromiseRoute>()->Resolve(references.empty() ? nullptr : references[0],
                                         result_lies_over);
  DeliverInOrder(result, references);
}

void Call::DeliverInOrder(std::string_view result, std::span<const Ref> references) {
  // The sender must not get an object while calls that were pipelined to it could be overtaken.
  PromiseRoute* unsettled = IfBehindBarrier(promise_);
  if (origin_ == nullptr) {
    for (const Ref& object : references) {
      if (unsettled == nullptr) unsettled = IfBehindBarrier(object);
    }
  }
  if (unsettled != nullptr) [[unlikely]] {
    node().deadlines().Keep(CallPtr(this));
    return unsettled->AfterBarrier([self = CallPtr(this), result = KeepResult(result),
                                    kept = std::ranges::to<std::vector>(references)]() mutable {
      self->DeliverInOrder(result, kept);
      Drop(kept);
    });
  }
  if (origin_ != nullptr || std::ranges::all_of(references, Membrane::IsPlain))
    return Deliver(result, references);
  std::vector<Ref> unwrapped;
  for (const Ref& object : references) unwrapped.push_back(Membrane::Unwrap(object));
  Deliver(result, unwrapped);
  Drop(unwrapped);
}

void Call::Deliver(std::string_view result, std::span<const Ref> references) {
  if (origin_ != nullptr) {
    if (probe_ != nullptr) [[unlikely]]
      FinishProbe(false);
    return origin_->Answer(origin_id_, *this, result, references, nullptr);
  }
  if (type().has_conversion && context_.mode == CallMode::kBlocking && references.empty())
      [[unlikely]]
    return LeaveToSender(result);
  if ((!type().has_conversion && !IsSlowToDecode(type(), result.size(), result_payload_)) ||
      io::Thread::Current().doing_io_for == nullptr) [[likely]]
    return GiveToSender(result, references);
  node().scheduler().Post(
      [self = CallPtr(this), result = KeepResult(result),
       kept = std::ranges::to<std::vector>(references)] { self->GiveToSender(result, kept); });
}

void Call::GiveToSender(std::string_view result, std::span<const Ref> references) {
  if (arguments_.has_streams) [[unlikely]]
    ReleaseStreams(*this);
  if (!Settle()) return;
  try {
    DecodeResult(result, references);
  } catch (const Error& error) {
    return Fail(error);
  }
  has_last_step_ =
      promise_ && !references.empty() &&
      (RouteOf(references[0]) == nullptr || references[0].If<PromiseRoute>() != nullptr);
  Finish();
}

void Call::LeaveToSender(std::string_view result) {
  if (arguments_.has_streams) ReleaseStreams(*this);
  if (!Settle()) return;
  KeepResult(result);
  has_last_step_ = true;
  Finish();
}

void Call::DecodeResult(std::string_view result, std::span<const Ref> references) {
  if (const Type* wanted = &type(); wanted->kind != Kind::kVoid) {
    try {
      void* const address = this->result();
      if (result_payload_.has_new_kinds) IntroduceStreams(*this, references);
      proto::Decode({result, references, result_payload_.blocks}, {&wanted, 1}, &address);
    } catch (...) {
      throw Error::Current().Within("the result").Within(Describe()).With(Ran::kMaybe).AsRemote();
    }
  }
  result_payload_.bytes.Clear(0);
  result_payload_.ClearBlocks();
}

void Call::Reject(Error error) {
  if (retries_.supervisor != nullptr && !interrupted() && retries_.supervisor->Retry(*this, error))
    return;
  if (const Error* first = retries_.first_error.get();
      first != nullptr && first->may_have_run() && !error.may_have_run()) {
    error = *first;
  }
  if (promise_) promise_.If<PromiseRoute>()->Break(error);
  if (arguments_.has_streams) ReleaseStreams(*this);
  if (origin_ == nullptr) return FailSender(std::move(error));
  if (probe_ != nullptr) FinishProbe(true);
  origin_->Answer(origin_id_, *this, {}, {}, &error);
}

void Call::FinishProbe(bool failed) {
  wire::Timing timing = probe_->Finish(message().name(), failed);
  if (explain_ != Explain::kNothing) origin_->ReportTiming(origin_id_, *this, std::move(timing));
}

void Call::ReportTiming(wire::Timing timing, std::string route) {
  if (origin_ == nullptr) return probe_->NoteTiming(std::move(timing), std::move(route));
  timing.set_relays(timing.relays() + 1);
  origin_->ReportTiming(origin_id_, *this, std::move(timing));
}

std::string Call::Describe() const {
  const Route* route = RouteOf(sent_to_);
  return "[" + (route != nullptr ? route->Name() : std::string(sent_to_.GetClass().name())) + " " +
         Printable(message().name()) + "]";
}

bool Call::Settle() {
  if (settled_.exchange(true)) return false;
  if (in_deadlines_) [[unlikely]]
    node().deadlines().Forget(*this);
  return true;
}

void Call::FailSender(Error error) {
  if (Settle()) Fail(std::move(error).Within(Describe()).AsRemote());
}

Error Call::InterruptionError(Ran ran) const {
  const Code reason = interrupted().value_or(Code::kDeadline);
  std::string text = reason == Code::kDeadline ? "the deadline passed" : "the call was cancelled";
  text += ran == Ran::kNo ? " before the method started" : "; the method may have run";
  const io::Lock lock(lock_);
  if (!waiting_.empty()) text += "; " + waiting_;
  return {reason, text, ran};
}

void Call::Interrupt(Code reason) {
  if (Code none = kNotInterrupted; !interruption_.compare_exchange_strong(none, reason)) return;
  io::Lock lock(lock_);
  const Ran ran = started_ ? Ran::kMaybe : Ran::kNo;
  const std::optional<ConnectionId> sent_on = sent_on_;
  const std::uint32_t id = sent_id_;
  std::stop_source stop = stop_;
  const bool withdrawn = execution_.Withdraw();
  lock.Unlock();
  if (const auto connection = sent_on ? node().connections().Find(*sent_on) : nullptr)
    connection->Cancel(id, *this);
  stop.request_stop();
  if (withdrawn) return execution_.TakeWithdrawn()->Reject(InterruptionError(Ran::kNo));
  if (origin_ == nullptr) return FailSender(InterruptionError(ran));
  // A relayed call is now charged to the next connection alone, which may be the one that is stuck.
  if (!sent_on) return;
  const Error error = InterruptionError(ran);
  origin_->Answer(origin_id_, *this, {}, {}, &error);
}

bool Call::LeaveQueue() {
  const io::Lock lock(lock_);
  return !interrupted() && execution_.Withdraw();
}

void Call::ReportWaiting(const std::string& reason) {
  {
    const io::Lock lock(lock_);
    waiting_ = reason;
  }
  if (origin_ != nullptr) origin_->ReportWaiting(origin_id_, *this, reason);
  if (parent_) parent_->ReportWaiting(reason);
}

std::stop_token Call::StopToken() {
  const io::Lock lock(lock_);
  if (!stop_.stop_possible()) {
    stop_ = {};
    if (interrupted()) stop_.request_stop();
  }
  return stop_.get_token();
}

void Call::MarkUnsent() {
  const io::Lock lock(lock_);
  sent_on_.reset();
}

bool Call::MarkRunning() {
  // Only a sender in this process is told by Interrupt whether the method has started.
  if (origin_ != nullptr) return !interrupted();
  const io::Lock lock(lock_);
  if (interrupted()) return false;
  started_ = true;
  return true;
}

void Call::MarkRun() {
  // Whoever interrupts a call holds a count on it.
  if (count_.load(std::memory_order_acquire) == 1) return execution_.NoteDequeued();
  const io::Lock lock(lock_);
  execution_.NoteDequeued();
}

void Call::Block() {
  node().ThrowIfForked();
  waiter_.store(&io::Thread::Current(), std::memory_order_release);
  state_.fetch_or(kAwaited, std::memory_order_acq_rel);
  const Yield yield;
  node().scheduler().WaitUntil([this] { return done(); });
}

void Call::RunLastStep() {
  if (!promise_) return DecodeResult(result_payload_.bytes.view(), {});
  promise_.If<PromiseRoute>()->BecomeAlias(type().layout.get_ref(result()), deadline());
}

void Call::OnContinue() {
  // The I/O may have been left to this thread, in the belief that it would wait again.
  io::Scheduler& scheduler = node_->scheduler();
  if (!continues_in_place_ && !scheduler.InBatch(io::Thread::Current()) && !node_->forked())
    scheduler.EnsureIoThread();
}

void Call::ScheduleContinuation() {
  if (continues_in_place_) return RunContinuation();
  if (!node().options().executor) {
    Label(Owner::kProgram, continuation_kind() + 31 * reinterpret_cast<std::uintptr_t>(message_),
          reinterpret_cast<std::uintptr_t>(sent_to_.object()));
    return node().scheduler().PostTask(this);
  }
  // An executor that drops the function has the continuation run at that moment instead.
  const auto once = std::make_shared<Handle>([this] { Run(); });
  if (!has_last_step_) return node().Execute([once] { once->Reset(); });
  // The last step waits for calls that need the executor, so it cannot run there.
  node().scheduler().PostForProgram([this, once] {
    has_last_step_ = !Try([this] { RunLastStep(); }).ok();
    node().Execute([once] { once->Reset(); });
  });
}

io::Task* Call::Run() {
  RunContinuation();
  return nullptr;
}

void Call::ContinuationThrew(const Error& error) {
  io::LogWarning("a completion threw: " + error.message());
}

}  // namespace objwire::calls
