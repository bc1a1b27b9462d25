// The state that a Future shares with whoever carries out its call.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <new>
#include <string>

#include "objwire/runtime/internal/counted.h"
#include "objwire/runtime/type.h"

namespace objwire::internal {

// One thread finishes it, once; one thread waits for it or gives it a continuation.
class Promise {
 public:
  Promise(const Promise&) = delete;
  Promise& operator=(const Promise&) = delete;

  // One that waits by sleeping, and runs its continuation on the thread that finishes it.
  static Counted<Promise> Make(const Type& type);
  // A promise of `type` that follows `source`. `adjust(result)` may change a result, or throw.
  static Counted<Promise> Follow(Counted<Promise> source, const Type& type,
                                 std::function<void(void*)> adjust = nullptr);

  void Retain() { count_.fetch_add(1, std::memory_order_relaxed); }
  void Release() {
    if (count_.load(std::memory_order_acquire) == 1 ||
        count_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      Destroy();
    }
  }

  const Type& type() const { return *type_; }
  void* result() const { return result_; }
  const Error* error() const { return error_.get(); }
  bool done() const { return (state_.load(std::memory_order_acquire) & kDone) != 0; }

  // Store the result first.
  void Finish();
  void Fail(Error error);

  // Returns once it is done; throws its error.
  void Await();

  // Before Then, for a continuation that is the program's code. It will see this thread's present
  // caller, and nothing of the call that its own thread happens to be serving.
  void KeepCaller();

  // `function(promise)` runs once it is done. Whoever calls this gives up its count of `promise`.
  template <class F>
  static void Then(Counted<Promise> promise, F function) {
    if constexpr (sizeof(F) > kClosureBytes || alignof(F) > alignof(std::max_align_t)) {
      Then(std::move(promise),
           [held = std::make_unique<F>(std::move(function))](Promise& done) { (*held)(done); });
    } else {
      new (promise->closure_) F(std::move(function));
      promise->continuation_ = [](Promise& done) {
        F* const closure = std::launder(reinterpret_cast<F*>(done.closure_));
        const std::unique_ptr<F, void (*)(F*)> destroy(closure, [](F* used) { used->~F(); });
        (*closure)(done);
      };
      promise.Leak()->Continue();
    }
  }

  virtual void Cancel() {}
  // Where to send messages meant for the object that this will return.
  virtual Ref Pipeline();

 protected:
  static constexpr std::uint32_t kDone = 1;
  static constexpr std::uint32_t kContinued = 2;
  static constexpr std::uint32_t kAwaited = 4;

  Promise() = default;
  virtual ~Promise() { Clear(); }

  // Makes room for a result, or uses `storage` if that is given.
  void Prepare(const Type& type, void* storage = nullptr);
  // Back to the state of a new promise with one count.
  void Clear();
  // Gives up the count that Then took over.
  void RunContinuation();
  // The same for continuations that were made from the same code.
  std::uintptr_t continuation_kind() const {
    return reinterpret_cast<std::uintptr_t>(continuation_);
  }

  virtual void Destroy() { delete this; }
  // Block sets kAwaited before it sleeps, and Finish then calls Wake.
  virtual void Block();
  virtual void Wake();
  // If `has_last_step_` was set before Finish, Await runs this before it gives out the result.
  virtual void RunLastStep() {}
  // Its holder is attaching a continuation, and so will not wait for it.
  virtual void OnContinue() {}
  virtual void ScheduleContinuation() { RunContinuation(); }
  // Nobody is there to catch it. By default this writes to standard error.
  virtual void ContinuationThrew(const Error& error);

  std::atomic<std::uint32_t> state_{0};
  std::atomic<std::uint32_t> count_{1};
  bool has_last_step_ = false;

 private:
  enum class KeptCaller : std::uint8_t { kNone, kThisProcess, kRemote };

  static constexpr std::size_t kClosureBytes = 48;

  void Continue();

  bool owns_result_ = false;
  KeptCaller kept_caller_ = KeptCaller::kNone;
  std::string caller_;
  const Type* type_ = nullptr;
  void* result_ = nullptr;
  std::unique_ptr<Error> error_;
  void (*continuation_)(Promise&) = nullptr;
  alignas(std::max_align_t) std::byte closure_[kClosureBytes];
  alignas(std::max_align_t) std::byte small_result_[48];
};

using PromisePtr = Counted<Promise>;

}  // namespace objwire::internal
