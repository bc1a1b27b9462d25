#include "objwire/client/calls/invoke.h"

#include "objwire/client/calls/arguments.h"
#include "objwire/runtime/internal/dispatch.h"

namespace objwire::calls {
namespace {

using internal::PromisePtr;

constexpr std::size_t kKeptScratchBytes = std::size_t{256} << 10;

// All that one selector runs on one object.
class Callee {
 public:
  Callee(const Ref& object, const WireMessage& message)
      : self_(object.object()), selector_(message.FindKey()->selector) {
    internal::ClassData& cls = *IsaOf(self_);
    plan_.imp = Imp(AcquireImp(*FindSlot(&cls, message.FindKey())));
    if (!plan_.imp) plan_ = ResolveAndCache(cls, message.FindKey());
    declared_ = plan_.imp
                    ? &plan_.imp.signature()
                    : internal::DynamicKey(selector_, message.signature().arguments.size(), true)
                          ->signature;
  }

  const Signature& declared() const { return *declared_; }

  // Both are of the declared types. Returns a promise if the method answers later.
  PromisePtr Run(void* const* arguments, void* result) const {
    if (plan_.imp && plan_.interposers.empty()) [[likely]] {
      internal::ImpData* const imp = plan_.imp.data();
      return imp->code.frame_entry(self_, selector_, imp, arguments, result);
    }
    Invocation invocation(self_, internal::InternKey(selector_, *declared_, nullptr), arguments,
                          result, CallMode::kAsync);
    internal::Dispatcher::RunPlan(invocation, plan_);
    return internal::Dispatcher::TakeDeferred(invocation);
  }

 private:
  internal::Object* const self_;
  const Selector selector_;
  internal::Plan plan_;
  const Signature* declared_;
};

// A result is encoded into the thread's spare buffer, so that a warm call allocates nothing.
class ScratchPayload {
 public:
  ScratchPayload() { payload_.bytes.swap(spare_); }
  ScratchPayload(const ScratchPayload&) = delete;
  ScratchPayload& operator=(const ScratchPayload&) = delete;
  ~ScratchPayload() {
    payload_.bytes.Clear(kKeptScratchBytes);
    payload_.bytes.swap(spare_);
  }

  proto::Payload& get() { return payload_; }

 private:
  proto::Buffer& spare_ = CallingThread::Current().spare_buffer;
  proto::Payload payload_;
};

class CallerDestination final : public proto::Destination {
 public:
  explicit CallerDestination(const Call& call) : origin_(call.origin()) {}
  Readers readers() const override { return origin_ != nullptr ? origin_->readers() : Readers(); }

 private:
  const Connection* const origin_;
};

void AnswerWith(Call& call, const proto::Translation& translation, void* value) {
  // A method that was told to stop may return anything, so that is not its answer.
  if (call.interrupted()) return call.Reject(call.InterruptionError(Ran::kMaybe));
  ScratchPayload scratch;
  const CallerDestination to(call);
  try {
    translation.Encode(value, scratch.get(), &to);
  } catch (...) {
    return call.Reject(Error::Current().Within("the result").With(Ran::kMaybe));
  }
  proto::Payload& encoded = scratch.get();
  proto::Payload& kept = call.result_payload();
  kept.has_new_kinds = encoded.has_new_kinds;
  if (!encoded.blocks.empty()) kept.blocks = std::move(encoded.blocks);
  const std::string_view bytes = encoded.bytes.view();
  if (bytes.size() > kKeptScratchBytes) kept.bytes = std::move(encoded.bytes);
  call.Answer(bytes, encoded.references);
}

void Raise(Call& call, Error error) {
  if (call.interrupted()) return call.Reject(call.InterruptionError(Ran::kMaybe));
  // The failure of a send that the method made says nothing about this call's own target.
  const Code code = error.code();
  const bool of_the_chain =
      code == Code::kDeadline || code == Code::kCancelled || code == Code::kTooDeep;
  const bool nested =
      error.remote() || (code == Code::kNoSuchSelector && !call.message().is_builtin());
  call.Reject(
      std::move(error).With(nested && !of_the_chain ? Code::kRaised : code).With(Ran::kMaybe));
}

void AnswerLater(Call& call, PromisePtr promise) {
  internal::Promise::Then(std::move(promise),
                          [call = CallPtr(&call)](const internal::Promise& done) {
                            if (done.error() != nullptr) return Raise(*call, *done.error());
                            calls::AnswerWith(*call, done.type(), done.result());
                          });
}

}  // namespace

void AnswerWith(Call& call, const Type& type, void* value) {
  AnswerWith(call, call.message().ResultFrom(type), value);
}

void Invoke(Call& call, const Ref& object) {
  bool started = false;
  try {
    const Callee callee(object, call.message());
    const Signature& declared = callee.declared();
    const WireMessage::Fit& fit = call.message().FitTo(declared);
    const internal::TypedStorage result(*declared.result);
    PromisePtr later;
    {
      const Arguments arguments(call, object, declared, fit);
      if (call.execution().to_root()) [[unlikely]]
        call.node().membrane().CheckCallToRoot(call, declared, arguments.data());
      started = true;
      later = callee.Run(arguments.data(), result[0]);
    }
    if (later) return AnswerLater(call, std::move(later));
    AnswerWith(call, fit.result, result[0]);
  } catch (...) {
    started ? Raise(call, Error::Current()) : call.Reject(Error::Current().With(Ran::kNo));
  }
}

}  // namespace objwire::calls
