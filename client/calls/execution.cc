#include "objwire/client/calls/execution.h"

#include <array>
#include <bit>

#include "objwire/client/calls/builtins.h"
#include "objwire/client/calls/invoke.h"
#include "objwire/client/calls/published.h"
#include "objwire/client/calls/route.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/internal/draft.h"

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

const ClassData& VisibleClassOf(const Ref& object) {
  return *internal::DataOf(internal::VisibleClass(object.object()));
}

std::uintptr_t AddressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// A method takes longer for larger arguments, so each order of magnitude is timed by itself.
std::uintptr_t KindOf(const Call& call, const Ref& object, const internal::Key* key) {
  return AddressOf(IsaOf(object.object())) + 31 * AddressOf(key) +
         std::bit_width(call.arguments().bytes.size() >> 9) / 2;
}

Error Refusal(const Call& call, const Ref& object, MethodFlags flags) {
  if ((flags & kExported) != 0)
    return {Code::kPeerLost, "not tried again, as the method is not idempotent"};
  if (const Selector selector = Selector::Find(call.message().name());
      internal::IsHook(selector, Level::kInstance)) {
    return {Code::kNoSuchSelector, std::string(object.GetClass().name()) + " exports no selector " +
                                       selector.name() + ", which only the runtime may send"};
  }
  return {Code::kNoSuchSelector, std::string(object.GetClass().name()) + " exports no selector " +
                                     Printable(call.message().name()) +
                                     "; `objwire describe` lists what it does"};
}

}  // namespace

void Execution::Begin(CallPtr call, Ref object, Turn turn) {
  NodeContext& node = call->node();
  const internal::Key* key = call->message().FindKey();
  const bool to_root = node.membrane().IsRoot(object);
  if (to_root && key != nullptr) [[unlikely]] {
    // A root may be made of parts, so that each has a queue of its own.
    if (Ref part = object.Send<Ref, "forwardingTargetForSelector:">(key->selector))
      object = std::move(part);
  }
  const MethodFlags flags = key != nullptr ? FlagsOf(IsaOf(object.object()), key) : kNoFlags;
  if ((flags & kExported) == 0 || (call->retries().may_have_run && (flags & kIdempotent) == 0))
      [[unlikely]] {
    call->Reject(Refusal(*call, object, flags));
    return Drop(std::move(object));
  }

  if (call->origin() == nullptr) {
    node.deadlines().Keep(call);
  } else if (call->explain() != Explain::kNothing || node.meters().any()) [[unlikely]] {
    call->set_probe(call->message().is_builtin()
                        ? std::make_unique<Probe>()
                        : std::make_unique<Probe>(node.meters().Of(object)));
  }

  const bool is_builtin = call->message().is_builtin();
  const bool thread_safe = (flags & kThreadSafe) != 0 || turn == Turn::kNever ||
                           (is_builtin && WatchesEvent(*call, object));
  const bool serial = (!thread_safe || turn == Turn::kAlways) &&
                      VisibleClassOf(object).concurrency != Concurrency::kConcurrent;
  CallQueue* const queue = serial ? &CallQueue::Of(object) : nullptr;
  Execution& execution = call->execution();
  const bool is_nodes_own = to_root || (is_builtin && thread_safe);
  execution.Label(is_nodes_own ? Owner::kNode : Owner::kProgram, KindOf(*call, object, key),
                  AddressOf(object.object()) + 31 * AddressOf(call->origin()));
  execution.to_root_ = to_root;
  execution.target_ = std::move(object);
  execution.queue_ = execution.reentered_ = nullptr;
  // From here another thread may run and free the call, unless this one keeps a count.
  const CallPtr nested = call->context().chain.depth > 0 ? call : CallPtr();
  const CallPtr passing = is_builtin && queue != nullptr && MayPass(*call) ? call : CallPtr();
  const bool in_chain = call.Leak()->context().chain.secret != 0;
  if (queue != nullptr) {
    if (in_chain && execution.Reenter(*queue)) return;
    Ref keeps_queue = nested || passing ? execution.target_ : nullptr;
    if (!execution.Enter(*queue)) {
      if (passing) PassIfKeptWaiting(passing, keeps_queue);
      if (!nested) return Drop(std::move(keeps_queue));
      const Selector running = queue->running();
      nested->ReportWaiting(internal::DescribeSend(keeps_queue.object(), key->selector) +
                            " was waiting for its object, which was busy with " +
                            (running ? running.name() : "its owner's own work"));
      return Drop(std::move(keeps_queue));
    }
  }
  if (in_chain && execution.OfferToBlockedThread()) return;
  if (io::Task* task = execution.Granted(&node.scheduler())) node.scheduler().PostTask(task);
}

bool Execution::Enter(CallQueue& queue) {
  reentered_ = nullptr;
  queue_ = &queue;
  queued_in_.store(&queue, std::memory_order_release);
  return queue.Enter(*this, call_.explain() != Explain::kNothing);
}

void Execution::WaitedBehind(std::string_view selector, std::string_view caller,
                             std::size_t others) {
  if (call_.explain() == Explain::kNothing || call_.probe() == nullptr) return;
  std::string behind(selector);
  if (call_.explain() == Explain::kTimingAndCallers && !caller.empty())
    behind.append(" from ").append(caller);
  if (others != 0) behind += ", and " + std::to_string(others) + " more";
  call_.probe()->NoteBehind(std::move(behind));
}

bool Execution::Reenter(CallQueue& queue) {
  CallingThread* const holder = queue.holder();
  reentered_ = &queue;
  return holder != nullptr && holder->Offer(call_.context().chain.secret, this);
}

bool Execution::OfferToBlockedThread() {
  const std::uint64_t chain = call_.context().chain.secret;
  const BlockedThreads::Blocked blocked = call_.node().blocked_threads().Find(chain);
  if (blocked.calling == nullptr) return false;
  // A callback belongs to the send that passed it, whichever thread that is on.
  const bool fits = !NeedsExecutor() || blocked.thread->executor_of == &call_.node().scheduler() ||
                    VisibleClassOf(target_).is_callback;
  return fits && blocked.calling->Offer(chain, this);
}

void Execution::RunOnBlockedThread() {
  const CallingThread& thread = CallingThread::Current();
  const auto node = call_.node().shared_from_this();
  // The thread may have given up its turn since the offer.
  if (reentered_ != nullptr && reentered_->holder() != &thread && !Enter(*reentered_)) return;
  // The depth in a frame is only the peer's word.
  const bool too_deep = thread.nesting() > proto::kMaxDepth;
  if (io::Task* next = Execute(too_deep ? std::optional(TooDeep()) : std::nullopt))
    node->scheduler().PostTask(next);
}

bool Execution::NeedsExecutor() const {
  return call_.node().options().executor && owner() == Owner::kProgram;
}

bool Execution::MayNeed(const io::Thread& thread) const {
  if (!NeedsExecutor()) return owner() == Owner::kProgram && thread.worker_of != nullptr;
  return thread.executor_of != nullptr || !call_.node().executor_has_run();
}

io::Task* Execution::Granted(const io::Scheduler* scheduler) {
  NodeContext& node = call_.node();
  if (NeedsExecutor()) {
    // An executor that drops the function must not leave the turn taken.
    auto ran = std::make_shared<bool>(false);
    const auto once = std::make_shared<Handle>([this, ran, owner = node.shared_from_this()] {
      const Error dropped(Code::kGone, "the owner's executor has stopped");
      if (io::Task* next = Execute(*ran ? std::nullopt : std::optional(dropped)))
        owner->scheduler().PostTask(next);
    });
    node.Execute([once, ran] {
      *ran = true;
      once->Reset();
    });
    return nullptr;
  }
  if (scheduler == &node.scheduler()) return this;
  node.shared_from_this()->scheduler().PostTask(this);
  return nullptr;
}

bool Execution::Withdraw() {
  CallQueue* const queue = queued_in_.load(std::memory_order_acquire);
  if (queue == nullptr || !queue->Withdraw(*this)) return false;
  NoteDequeued();
  return true;
}

CallPtr Execution::TakeWithdrawn() {
  queue_ = nullptr;
  Drop(std::move(target_));
  return CallPtr::Adopt(&call_);
}

io::Task* Execution::Execute(const std::optional<Error>& refusal) {
  if (queue_ != nullptr) {
    const bool on_worker = io::Thread::Current().worker_of != nullptr && !NeedsExecutor();
    if (!queue_->Claim(*this, on_worker ? CallQueue::IfPassed::kWait : CallQueue::IfPassed::kQueue))
      return nullptr;
  }
  const auto call = CallPtr::Adopt(&call_);
  if (!call->MarkRunning() || (call->deadline() && io::CoarseNow() > *call->deadline())) {
    call->Reject(call->InterruptionError(Ran::kNo));
  } else if (refusal) {
    call->Reject(*refusal);
  } else if (call->node().abandoned()) {
    call->Reject(ObjectGone("its node was closed"));
  } else {
    if (queue_ != nullptr) queue_->Begin(call->message().FindKey()->selector);
    // A quick method is over before anybody would want one.
    if (queue_ != nullptr && io::Thread::Current().in_batch_of == nullptr &&
        !call->message().is_builtin()) {
      if (auto snapshot = TakeSnapshot(target_)) queue_->set_snapshot(std::move(snapshot));
    }
    if (call->probe() != nullptr) call->probe()->NoteStart();
    const CallScope scope(call.get(), call->context());
    Invoke(*call, target_);
  }
  call->MarkRun();
  const Ref target = std::move(target_);
  CallQueue* const queue = std::exchange(queue_, nullptr);
  if (queue == nullptr) return nullptr;
  if (queue->reason_wanted()) [[unlikely]]
    queue->GiveReason(call->message().name(), call->context().caller.value_or(""));
  return queue->Leave(&call->node().scheduler());
}

void Yield::LeaveQueue(If condition) {
  const Execution& execution = Call::Current()->execution();
  if (execution.queue_ == nullptr || execution.queue_->holder() != &CallingThread::Current() ||
      (condition == If::kYielding &&
       execution.target_.GetClass().concurrency() != Concurrency::kYielding)) {
    return;
  }
  queue_ = execution.queue_;
  static_cast<void>(queue_->Leave(nullptr));
}

}  // namespace objwire::calls
