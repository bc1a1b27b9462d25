// Lets a coroutine return a Future.
#pragma once

#include <coroutine>
#include <stop_token>
#include <string>

#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/future.h"

namespace objwire::internal {

// A coroutine's outermost CallScope. It, and those within it, are on a thread only while the
// coroutine runs there.
class CoroutineScope {
 public:
  explicit CoroutineScope(const Type& result);

  void Suspend();
  void Resume();
  const PromisePtr& promise() const { return promise_; }
  // Whatever waits for the coroutine runs outside its scopes.
  template <class T, class Settle>
  void Finish(Settle settle) {
    Suspend();
    const Handle resume([this] { Resume(); });
    settle(Reply<T>(promise_));
  }

 private:
  struct Stopper {
    std::stop_source source;
    void operator()() const { source.request_stop(); }
  };

  std::stop_source stop_;
  std::stop_callback<Stopper> with_creator_;
  const std::string caller_;  // A copy, as the coroutine may outlive the call.
  CallScope outermost_;
  CallScope* innermost_ = nullptr;  // Null while it runs.
  PromisePtr promise_;
};

template <class Awaiter>
struct ScopedAwaiter {
  bool await_ready() { return awaiter.await_ready(); }
  template <class State>
  auto await_suspend(std::coroutine_handle<State> coroutine) {
    scope.Suspend();
    try {
      return awaiter.await_suspend(coroutine);
    } catch (...) {
      scope.Resume();
      throw;
    }
  }
  decltype(auto) await_resume() {
    scope.Resume();
    return awaiter.await_resume();
  }

  CoroutineScope& scope;
  Awaiter awaiter;
};

template <class T>
struct CoroutineBase {
  Future<T> get_return_object() { return Future<T>(scope.promise()); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void unhandled_exception() {
    scope.Finish<T>([](Reply<T> reply) { reply.Fail(Error::Current()); });
  }

  template <class Awaited>
  auto await_transform(Awaited&& awaited) {
    static_assert(!kIs<Awaited, Future>, "objwire: give the Future a name, and co_await that");
    if constexpr (requires { std::forward<Awaited>(awaited).operator co_await(); }) {
      using Awaiter = decltype(std::forward<Awaited>(awaited).operator co_await());
      return ScopedAwaiter<Awaiter>{scope, std::forward<Awaited>(awaited).operator co_await()};
    } else {
      return ScopedAwaiter<Awaited>{scope, std::forward<Awaited>(awaited)};
    }
  }

  CoroutineScope scope{TypeOf<CanonicalResult<T>>()};
};

template <class T>
struct CoroutineState : CoroutineBase<T> {
  CoroutineState() {}  // Not an aggregate, which would be built from the coroutine's arguments.
  void return_value(T value) {
    this->scope.template Finish<T>([&value](Reply<T> reply) { reply.Send(std::move(value)); });
  }
};

template <>
struct CoroutineState<void> : CoroutineBase<void> {
  CoroutineState() {}
  void return_void() {
    scope.Finish<void>([](Reply<void> reply) { reply.Send(); });
  }
};

}  // namespace objwire::internal
