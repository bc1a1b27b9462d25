#include "objwire/runtime/internal/promise.h"

#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "objwire/runtime/call_scope.h"

namespace objwire::internal {
namespace {

// Shared by all local promises, which are seldom waited for, so that each stays small.
struct Sleepers {
  std::mutex mutex;
  std::condition_variable finished;
};

Sleepers& AllSleepers() {
  static auto* const sleepers = new Sleepers;
  return *sleepers;
}

}  // namespace

PromisePtr Promise::Make(const Type& type) {
  auto promise = PromisePtr::Adopt(new Promise);
  promise->Prepare(type);
  return promise;
}

PromisePtr Promise::Follow(PromisePtr source, const Type& type, std::function<void(void*)> adjust) {
  if (&source->type() == &type && !adjust) return source;
  struct Follower final : Promise {
    Follower(PromisePtr followed, const Type& type) : source(std::move(followed)) { Prepare(type); }
    void Cancel() override { source->Cancel(); }
    const PromisePtr source;
  };
  auto follower = PromisePtr::Adopt(new Follower(source, type));
  Then(std::move(source), [follower, adjust = std::move(adjust)](const Promise& done) {
    if (done.error() != nullptr) return follower->Fail(*done.error());
    const Result<void> converted = Try([&] {
      Convert(done.type(), done.result(), follower->type(), follower->result());
      if (adjust) adjust(follower->result());
    });
    converted.ok() ? follower->Finish()
                   : follower->Fail(Error(converted.error()).With(Ran::kMaybe));
  });
  return follower;
}

void Promise::Prepare(const Type& type, void* storage) {
  const Layout& layout = type.layout;
  type_ = &type;
  result_ = storage;
  if (storage != nullptr || layout.construct == nullptr) return;
  const bool fits =
      layout.size <= sizeof small_result_ && layout.alignment <= alignof(std::max_align_t);
  result_ = fits ? small_result_ : operator new(layout.size, std::align_val_t{layout.alignment});
  layout.construct(result_);
  owns_result_ = true;
}

void Promise::Clear() {
  if (std::exchange(owns_result_, false)) {
    if (type_->layout.destroy != nullptr) type_->layout.destroy(result_);
    if (result_ != small_result_)
      operator delete(result_, std::align_val_t{type_->layout.alignment});
  }
  error_.reset();
  has_last_step_ = false;
  kept_caller_ = KeptCaller::kNone;
  state_.store(0, std::memory_order_relaxed);
  count_.store(1, std::memory_order_relaxed);
}

void Promise::Finish() {
  // Once it is awaited or continued, no other thread changes its state.
  std::uint32_t before = state_.load(std::memory_order_acquire);
  before != 0 ? state_.store(before | kDone, std::memory_order_release)
              : void(before = state_.fetch_or(kDone, std::memory_order_acq_rel));
  if ((before & kAwaited) != 0) Wake();
  if ((before & kContinued) != 0) ScheduleContinuation();
}

void Promise::Fail(Error error) {
  error_ = std::make_unique<Error>(std::move(error));
  Finish();
}

void Promise::Continue() {
  OnContinue();
  if ((state_.fetch_or(kContinued, std::memory_order_acq_rel) & kDone) != 0) ScheduleContinuation();
}

void Promise::KeepCaller() {
  const std::optional<std::string_view>& caller = CallScope::context().caller;
  kept_caller_ = caller ? KeptCaller::kRemote : KeptCaller::kThisProcess;
  if (caller) caller_ = *caller;
}

void Promise::RunContinuation() {
  const auto self = PromisePtr::Adopt(this);
  std::optional<CallScope> scope;
  if (kept_caller_ == KeptCaller::kRemote) {
    scope.emplace(nullptr, CallContext{.caller = caller_});
  } else if (kept_caller_ == KeptCaller::kThisProcess && CallScope::context().caller) {
    scope.emplace(nullptr, CallContext{});
  }
  try {
    continuation_(*this);
  } catch (...) {
    ContinuationThrew(Error::Current());
  }
}

void Promise::ContinuationThrew(const Error& error) {
  std::fprintf(stderr, "objwire: a completion threw: %s\n", Printable(error.message()).c_str());
}

void Promise::Await() {
  if (!done()) Block();
  if (error_ != nullptr) throw Error(*error_);
  if (std::exchange(has_last_step_, false)) RunLastStep();
}

void Promise::Block() {
  std::unique_lock lock(AllSleepers().mutex);
  state_.fetch_or(kAwaited, std::memory_order_acq_rel);
  const auto deadline = std::min(CallScope::Deadline(), Clock::now() + Timeout::kLongest);
  if (AllSleepers().finished.wait_until(lock, deadline, [this] { return done(); })) return;
  lock.unlock();
  Cancel();
  throw Error(Code::kDeadline, "the deadline passed while waiting for an answer from this process",
              Ran::kMaybe);
}

void Promise::Wake() {
  const std::lock_guard lock(AllSleepers().mutex);
  AllSleepers().finished.notify_all();
}

Ref Promise::Pipeline() {
  Await();
  return type_->layout.get_ref(result_);
}

}  // namespace objwire::internal
