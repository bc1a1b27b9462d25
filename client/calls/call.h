// One call, from its sender to its answer, as one node sees it.
//
// A call comes from a send in this process or from a connection, its origin. It is handed along
// Routes until it is sent on a connection or runs on a local object. So serving, relaying and
// retrying are the same steps in different orders. Whoever holds it last ends it, exactly once,
// with Answer or Reject.
#pragma once

#include <optional>
#include <stop_token>

#include "objwire/client/calls/context.h"
#include "objwire/client/calls/message.h"
#include "objwire/client/calls/service.h"
#include "objwire/proto/codec.h"
#include "objwire/runtime/internal/promise.h"

namespace objwire::calls {

class Call;
class Route;
using CallPtr = internal::Counted<Call>;

// A connection, as its calls see it.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  // The id of a call that waits for room on the connection.
  static constexpr std::uint32_t kNotYetSent = UINT32_MAX;

  // For calls that came from it; both do nothing after the first Answer. `error` is null for a
  // result.
  virtual void Answer(std::uint32_t id, const Call& call, std::string_view result,
                      std::span<const Ref> references, const Error* error) = 0;
  virtual void ReportWaiting(std::uint32_t id, const Call& call, const std::string& reason) = 0;
  virtual void ReportTiming(std::uint32_t id, const Call& call, wire::Timing timing) = 0;
  // For a call that was sent on it; does nothing if that has been answered.
  virtual void Cancel(std::uint32_t id, const Call& call) = 0;

  // Once it has logged in. The result lasts as long as the connection.
  const access::Rights& rights() const { return *rights_.load(std::memory_order_acquire); }
  // Null for a peer that this node chose to trust: its broker, or another of its cluster.
  virtual std::shared_ptr<access::Account> account() const = 0;

 protected:
  ~Peer() = default;

  std::atomic<const access::Rights*> rights_{access::Rights::OfBroker().get()};
};

Error TooDeep();

class Call final : public internal::Promise, public io::Task, public internal::Activity {
 public:
  // `result` is where a blocking sender wants its answer; otherwise the call holds it.
  static CallPtr FromSend(Context& context, const WireMessage& message, bool blocking,
                          void* result);
  static CallPtr FromPeer(Context& context, const std::shared_ptr<const WireMessage>& message,
                          std::shared_ptr<Peer> origin, std::uint32_t id);

  // The call that this thread is serving, or null.
  static Call* Current() { return static_cast<Call*>(CallScope::activity()); }

  // A second count, with no atomic write. Only while no other thread can know of the call.
  CallPtr ShareWhileNew() {
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return CallPtr::Adopt(this);
  }

  void Answer(std::string_view result, std::span<const Ref> references);
  // The supervisor may take the call back for another attempt.
  void Reject(Error error);

  // Any thread, any time. A sender in this process has its error at once. The call is dropped if it
  // has not started, and otherwise told to stop; it still ends with Answer or Reject.
  void Interrupt(Code reason);
  std::optional<Code> interrupted() const {
    const Code reason = interruption_.load(std::memory_order_acquire);
    return reason != Code{} ? std::optional(reason) : std::nullopt;
  }
  Error InterruptionError(Ran ran) const;
  // Remembers what holds the call up, for the error at its deadline, and tells whoever waits for
  // it.
  void ReportWaiting(const std::string& reason);
  // For a call that is being explained: passes on, or keeps, what came over `route`.
  void ReportTiming(wire::Timing timing, std::string route);
  void Explain(Explanation& explanation) const;
  void CancelOn(std::stop_token stop);
  // For a one-way call, once its sender no longer looks.
  void LogFailure();

  // Both return false, and change nothing, if the call has been interrupted.
  bool MarkSent(Peer& peer, std::uint32_t id);
  bool MarkRunning();
  // The peer that was marked has answered, or is about to go.
  void MarkUnsent();

  // Waits, running the calls that come back along the chain. The caller opens the mailbox.
  void AwaitServingChain(io::Thread& thread);

  Service& service() { return service_; }
  Context& context() const { return *context_; }
  const WireMessage& message() const { return *message_; }
  bool blocking() const { return blocking_; }
  bool oneway() const { return deadline == CallScope::kNoDeadline; }
  std::stop_token StopToken() override;
  // The verified identity of its sender; empty if that is this process.
  std::string_view Caller() const {
    if (origin == nullptr) return {};
    return relayed_for.empty() ? origin->rights().identity() : relayed_for;
  }
  // Whom to charge for what the call leaves behind.
  std::shared_ptr<access::Account> Payer() const;

  // Set before the call is first handed on.
  proto::Payload arguments;
  Clock::time_point deadline;
  std::uint64_t chain = 0;
  std::uint32_t depth = 0;
  std::shared_ptr<Peer> origin;   // Null if it was sent from this process.
  std::string relayed_for;        // The identity that the origin, a broker, vouches for; or empty.
  Ref sent_to;                    // The proxy that a sender here named; it keeps the context alive.
  CallPtr parent;                 // The call whose method is waiting for this one.
  Ref promise;                    // A PromiseRoute, if later calls may be pipelined on this one.
  bool own_continuation = false;  // The library's, which runs where the call ends.
  bool past_gone = false;         // It is sent even to an object that is marked gone.
  std::uint8_t explain = 0;       // EXPLAIN and NAME_CALLERS, as on the wire.

  // Belong to whoever holds the call.
  Route* supervisor = nullptr;  // May retry it.
  Ref supervisor_owner;         // Unless that is `sent_to`.
  Ref guard;                    // The Guard that it passed through, if any.
  std::uint64_t sequence = 0;
  std::uint8_t attempts = 0;
  bool only_if_idempotent = false;
  std::unique_ptr<Error> first_error;
  std::unique_ptr<Probe> probe;

 private:
  struct Canceller {
    Call* call;
    void operator()() const { call->Interrupt(Code::kCancelled); }
  };
  struct Pool;

  static CallPtr Make(Context& context, const WireMessage& message);
  void Deliver(std::string_view result, std::span<const Ref> references);
  void FailSender(Error error);
  void ReadProbe(bool failed);
  std::string Describe() const;  // Such as "[demo add:to:]".

  void Cancel() override { Interrupt(Code::kCancelled); }
  Ref Pipeline() override;
  void Destroy() override;
  void Block() override;
  void Wake() override { waiter_.load(std::memory_order_acquire)->Wake(); }
  void ScheduleContinuation() override;
  void ContinuationThrew(const Error& error) override;

  io::Task* Run() override;  // The continuation.

  Context* context_ = nullptr;
  const WireMessage* message_ = nullptr;
  std::shared_ptr<const WireMessage> message_owner_;  // Kept across reuse, as it seldom changes.
  std::uint32_t origin_id_ = 0;
  std::atomic<io::Thread*> waiter_{nullptr};
  std::atomic<bool> settled_{false};  // The sender has, or is about to have, its answer.
  std::atomic<Code> interruption_{};
  std::optional<std::stop_callback<Canceller>> canceller_;

  bool blocking_ = false;
  Service service_{*this};

  mutable internal::SpinLock lock_;
  Peer* sent_on_ = nullptr;
  std::uint32_t sent_id_ = 0;
  bool started_ = false;  // It has been sent, or has begun to run.
  std::stop_source stop_{std::nostopstate};
  std::string waiting_;
};

// Those of the connection whose call this thread is serving; unrestricted for this process itself.
const access::Rights& RightsOfCaller();

}  // namespace objwire::calls
