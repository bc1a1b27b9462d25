// One call, from its sender to its answer, as one node sees it.
//
// A call comes from a send in this process or from a connection, its origin. It is handed along
// Routes until it is sent on a connection or runs on a local object. So serving, relaying and
// retrying are the same steps in different orders. Whoever holds it last ends it, exactly once,
// with Answer or Reject.
#pragma once

#include <optional>
#include <stop_token>

#include "objwire/client/calls/execution.h"
#include "objwire/client/calls/message.h"
#include "objwire/client/calls/node_context.h"
#include "objwire/client/calls/probe.h"
#include "objwire/proto/codec.h"
#include "objwire/runtime/internal/promise.h"

namespace objwire::calls {

class Call;
class PromiseRoute;
class Route;
using CallPtr = internal::Counted<Call>;
using internal::CallContext;
using internal::CallMode;

// What a route that may try a call again keeps in it.
struct Retries {
  Route* supervisor = nullptr;
  Ref supervisor_proxy;        // Keeps it alive, unless it is the proxy that the sender named.
  std::uint64_t sequence = 0;  // The call's place among the supervisor's.
  std::uint32_t target = 0;    // Which of the supervisor's successive targets it was sent to.
  std::uint8_t count = 0;
  bool may_have_run = false;  // So the callee must refuse it unless its method is idempotent.
  std::unique_ptr<Error> first_error;
};

// Its members are for whoever holds the call at present, except where marked.
class Call final : public internal::Promise, public io::Task, public internal::ServedCall {
 public:
  // For a send to `target`. `result` is where a blocking sender wants its answer.
  static CallPtr FromSend(NodeContext& node, const WireMessage& message, Ref target,
                          const CallContext& context, void* result = nullptr);
  // The caller is the origin's identity, unless that is a broker and vouches for `relayed_for`.
  static CallPtr FromPeer(NodeContext& node, const std::shared_ptr<const WireMessage>& message,
                          std::shared_ptr<Connection> origin, std::uint32_t id,
                          const CallContext& context, std::string_view relayed_for);

  // The call that this thread is serving, or null.
  static Call* Current() { return static_cast<Call*>(CallScope::served()); }

  // These are for whoever made the call, before another thread can know of it.
  // A second count, with no atomic write.
  CallPtr ShareWhileNew() {
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return CallPtr::Adopt(this);
  }
  // Lets later calls be pipelined on this one.
  void MakePromise();
  void CancelOn(std::stop_token stop);
  // Has Waiting frames passed on to `parent`, whose method is blocked in this call.
  void SetParent(Call& parent) { parent_ = CallPtr(&parent); }

  // How long a stream in its arguments or result may be silent.
  void set_patience(Clock::duration patience) { patience_ = patience; }
  // For a call that passes a stream, and so may take as long as that keeps moving.
  void LiftDeadline() { context_.deadline.reset(); }

  // Any thread; these never change.
  // Empty for the node's `call_timeout`.
  const std::optional<Clock::duration>& patience() const { return patience_; }
  NodeContext& node() const { return *node_; }
  const WireMessage& message() const { return *message_; }
  const CallContext& context() const { return context_; }
  const io::Deadline& deadline() const { return context_.deadline; }
  bool oneway() const { return context_.mode == CallMode::kOneway; }
  // Null if it was sent from this process.
  Connection* origin() const { return origin_.get(); }
  // Whether its caller is not the origin itself.
  bool relayed() const { return !relayed_for_.empty(); }
  // The proxy that a sender in this process named.
  const Ref& sent_to() const { return sent_to_; }
  // The proxy for its result; nil unless MakePromise was called.
  const Ref& promise() const { return promise_; }
  // See barrier.h.
  bool is_barrier() const { return message_->is_ping() && !oneway(); }
  // Whom to charge for what the call leaves behind.
  std::shared_ptr<access::Account> Payer() const;

  proto::Payload& arguments() { return arguments_; }
  const proto::Payload& arguments() const { return arguments_; }
  Retries& retries() { return retries_; }
  Passage& passage() { return passage_; }
  Execution& execution() { return execution_; }
  Explain explain() const { return explain_; }
  void set_explain(Explain explain) { explain_ = explain; }
  // See MAY_PASS in wire.proto.
  bool may_pass() const { return may_pass_; }
  void AllowPassing() { may_pass_ = true; }
  Probe* probe() const { return probe_.get(); }
  void set_probe(std::unique_ptr<Probe> probe) { probe_ = std::move(probe); }

  void Answer(std::string_view result, std::span<const Ref> references);
  // Has the result's blocks, which go there before Answer. Its references are not kept there.
  proto::Payload& result_payload() { return result_payload_; }
  // For whoever needs `result` after Answer has returned. Copies it into that payload, unless it
  // lies there already.
  std::string_view KeepResult(std::string_view result) {
    if (result_payload_.bytes.empty()) result_payload_.bytes.Append(result);
    return result_payload_.bytes.view();
  }
  // The supervisor may take the call back for another attempt.
  void Reject(Error error);
  // For the library's own calls. `function(call)` runs on the thread that ends the call, which may
  // be the I/O thread.
  template <class F>
  static void WhenEnded(CallPtr call, F function) {
    call->continues_in_place_ = true;
    Then(std::move(call),
         [function = std::move(function)](Promise& ended) { function(static_cast<Call&>(ended)); });
  }

  // The rest is for any thread, at any time.
  // A sender in this process has its error at once. The call is dropped if it has not started, and
  // otherwise told to stop; it still ends with Answer or Reject.
  void Interrupt(Code reason);
  std::optional<Code> interrupted() const {
    const Code reason = interruption_.load(std::memory_order_acquire);
    return reason != kNotInterrupted ? std::optional(reason) : std::nullopt;
  }
  Error InterruptionError(Ran ran) const;
  std::stop_token StopToken() override;
  // Takes it out of its object's queue, if it is still waiting there; see Execution::Withdraw.
  bool LeaveQueue();
  // Remembers what holds the call up, for the error at its deadline, and tells those who wait.
  void ReportWaiting(const std::string& reason);
  // For a call that is being explained: passes on, or keeps, what came over `route`.
  void ReportTiming(wire::Timing timing, std::string route);

  // These two say where Interrupt finds the call. They return false if it has been interrupted.
  bool MarkSent(const Connection& connection, std::uint32_t id) {
    const io::Lock lock(lock_);
    if (interrupted()) return false;
    sent_on_ = connection.id();
    sent_id_ = id;
    started_ = started_ || id != Connection::kNotYetSent;
    return true;
  }
  bool MarkRunning();
  // Before its object is let go, and with that its queue, in which Interrupt may be looking for it.
  void MarkRun();
  // Whether it has ever left this node, or begun to run in it.
  bool started() const {
    const io::Lock lock(lock_);
    return started_;
  }
  // The connection that was marked has failed the call, which may be tried again elsewhere.
  void MarkUnsent();
  // For Deadlines, which is then told when the sender has its answer. False if it has that already,
  // or if this has been called before.
  bool MarkInDeadlines() { return !in_deadlines_.exchange(true) && !settled_; }

 private:
  struct Canceller {
    Call* call;
    void operator()() const { call->Interrupt(Code::kCancelled); }
  };
  struct Pool;

  static CallPtr Make(NodeContext& node, const WireMessage& message, const CallContext& context);
  // Waits for any promise that is behind a barrier.
  void DeliverInOrder(std::string_view result, std::span<const Ref> references);
  void Deliver(std::string_view result, std::span<const Ref> references);
  void GiveToSender(std::string_view result, std::span<const Ref> references);
  // A Conversion must not run on the I/O thread, and a sender that waits can run it itself.
  void LeaveToSender(std::string_view result);
  void DecodeResult(std::string_view result, std::span<const Ref> references);
  void FinishProbe(bool failed);
  // True for the first caller, who must then finish or fail the sender's Promise.
  bool Settle();
  void FailSender(Error error);
  std::string Describe() const;  // Such as "[demo add:to:]".

  // The sender's side of it.
  void Cancel() override { Interrupt(Code::kCancelled); }
  Ref Pipeline() override { return promise_; }
  void Destroy() override;
  void Block() override;
  void Wake() override { waiter_.load(std::memory_order_acquire)->Wake(); }
  void RunLastStep() override;
  void OnContinue() override;
  void ScheduleContinuation() override;
  void ContinuationThrew(const Error& error) override;
  io::Task* Run() override;  // The continuation.

  NodeContext* node_ = nullptr;  // Kept alive by `origin_` or `sent_to_`.
  const WireMessage* message_ = nullptr;
  std::shared_ptr<const WireMessage> message_owner_;  // Kept across reuse, as it seldom changes.
  CallContext context_;
  std::shared_ptr<Connection> origin_;
  std::uint32_t origin_id_ = 0;
  bool continues_in_place_ = false;
  bool may_pass_ = false;
  Explain explain_ = Explain::kNothing;
  std::string relayed_for_;
  Ref sent_to_;
  Ref promise_;
  CallPtr parent_;
  proto::Payload arguments_;
  proto::Payload result_payload_;
  std::optional<Clock::duration> patience_;
  Retries retries_;
  Passage passage_;
  std::unique_ptr<Probe> probe_;
  Execution execution_{*this};

  std::atomic<io::Thread*> waiter_{nullptr};
  std::atomic<bool> settled_{false};  // The sender has, or is about to have, its answer.
  std::atomic<bool> in_deadlines_{false};
  static constexpr Code kNotInterrupted{0};
  std::atomic<Code> interruption_{kNotInterrupted};
  std::optional<std::stop_callback<Canceller>> canceller_;

  mutable io::SpinLock lock_;
  bool started_ OBJWIRE_GUARDED_BY(lock_) = false;  // It has been sent, or has begun to run.
  std::uint32_t sent_id_ OBJWIRE_GUARDED_BY(lock_) = 0;
  std::optional<ConnectionId> sent_on_ OBJWIRE_GUARDED_BY(lock_);
  std::stop_source stop_ OBJWIRE_GUARDED_BY(lock_){std::nostopstate};
  std::string waiting_ OBJWIRE_GUARDED_BY(lock_);
};

Error TooDeep();

// Those of the connection whose call this thread is serving. For a call from this process itself
// they are unrestricted; with no call being served there are none.
const access::Rights& RightsOfCaller();

}  // namespace objwire::calls
