// The two ends of an answer that comes later: Future for the caller, Reply for the method.
#pragma once

#include <coroutine>

#include "objwire/runtime/internal/canonical.h"
#include "objwire/runtime/internal/promise.h"

namespace objwire {

namespace internal {

template <class T>
T TakeResult(Promise& promise) {
  promise.Await();
  if constexpr (!std::is_void_v<T>) {
    return Narrow<T>(std::move(Cast<CanonicalResult<T>>(promise.result())), Ran::kMaybe);
  }
}

template <class T>
struct CoroutineState;

}  // namespace internal

// Move-only, and read once: by Get, TryGet, Then or co_await. Dropping it leaves the call running.
// A coroutine may return one. It then runs at once, up to its first wait; its calls keep the
// deadline and stop token of its creator's scope, and Cancel reaches them.
template <class T>
class [[nodiscard]] Future {
 public:
  using promise_type = internal::CoroutineState<T>;

  Future() = default;
  explicit Future(internal::PromisePtr promise) : promise_(std::move(promise)) {}
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  bool ready() const { return Shared()->done(); }

  // Waits: for a remote call until its own deadline, and otherwise until the thread's scope's.
  T Get() { return internal::TakeResult<T>(*Take()); }
  Result<T> TryGet() {
    return Try([this]() -> T { return Get(); });
  }

  // `callback(Result<T>)` runs when the call ends: for a remote call on the node's executor or
  // one of its threads, where two callbacks may overlap. Caller() is the same in it as here.
  template <class F>
  void Then(F callback) {
    Shared()->KeepCaller();
    internal::Promise::Then(
        Take(), [callback = std::move(callback)](internal::Promise& done) mutable {
          if (done.error() != nullptr) return void(callback(Result<T>(*done.error())));
          callback(Try([&done]() -> T { return internal::TakeResult<T>(done); }));
        });
  }

  // Ends a remote call with kCancelled unless it has ended, and tells the method to stop.
  // Does nothing once Get, Then or co_await has taken the Future.
  void Cancel() const {
    if (promise_) promise_->Cancel();
  }

  // Stands for the object that the call will return. Messages to it leave at once, so a chain of
  // dependent calls costs one round trip, and they start before any later message to the result
  // itself. For a local call, this waits for the result.
  Ref Pipeline() const {
    static_assert(internal::KindOf<T>() == Kind::kObject,
                  "objwire: only a call that returns an object can be pipelined");
    return Shared()->Pipeline();
  }

  auto operator co_await() & {
    struct Awaiter {
      internal::PromisePtr promise;
      bool await_ready() const { return promise->done(); }
      void await_suspend(std::coroutine_handle<> coroutine) const {
        promise->KeepCaller();
        internal::Promise::Then(promise, [coroutine](internal::Promise&) { coroutine.resume(); });
      }
      T await_resume() const { return internal::TakeResult<T>(*promise); }
    };
    return Awaiter{Take()};
  }
  // Name the future first. A `With` in an awaited expression would outlast the wait.
  void operator co_await() && = delete;

 private:
  const internal::PromisePtr& Shared() const {
    if (!promise_) throw Error(Code::kMisuse, "this Future has been read already, or is empty");
    return promise_;
  }
  internal::PromisePtr Take() {
    Shared();
    return std::move(promise_);
  }

  internal::PromisePtr promise_;
};

// A method that takes one returns void, and answers through it later, from any thread.
// One that is dropped unanswered fails the call.
template <class T>
class Reply {
 public:
  using value_type = T;

  explicit Reply(internal::PromisePtr promise) : promise_(std::move(promise)) {}
  Reply(Reply&&) noexcept = default;
  Reply& operator=(Reply other) noexcept {
    std::swap(promise_, other.promise_);
    return *this;
  }
  ~Reply() {
    if (promise_) promise_->Fail(Error::Raised("the method dropped its Reply without answering"));
  }

  template <class... V>
  void Send(V&&... value) {
    static_assert(sizeof...(V) == (std::is_void_v<T> ? 0 : 1),
                  "objwire: Reply<T>::Send takes one T");
    if constexpr (!std::is_void_v<T>) {
      T result = (std::forward<V>(value), ...);
      internal::Cast<internal::CanonicalResult<T>>(Unanswered()->result()) = std::move(result);
    }
    internal::PromisePtr(std::move(Unanswered()))->Finish();
  }
  void Fail(Error error) {
    internal::PromisePtr(std::move(Unanswered()))->Fail(std::move(error).With(Ran::kMaybe));
  }

 private:
  internal::PromisePtr& Unanswered() {
    if (!promise_) throw Error(Code::kMisuse, "this Reply has been answered already");
    return promise_;
  }

  internal::PromisePtr promise_;
};

}  // namespace objwire
