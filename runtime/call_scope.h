// The deadline and stop token that govern the sends of the current thread.
#pragma once

#include <optional>
#include <stop_token>

#include "objwire/runtime/call_context.h"
#include "objwire/runtime/clock.h"
#include "objwire/runtime/ref.h"

namespace objwire {

// Takes any duration; one too long for the clock, such as `hours::max()`, means a century.
class Timeout {
 public:
  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> duration) {
    const std::chrono::duration<double> seconds = duration;
    if (seconds < kLongest) {
      duration_ =
          seconds.count() > 0 ? std::chrono::ceil<Clock::duration>(duration) : Clock::duration{};
    }
  }
  constexpr Clock::duration duration() const { return duration_; }

  static constexpr std::chrono::hours kLongest{100 * 365 * 24};

 private:
  Clock::duration duration_ = kLongest;
};

struct CallOptions {
  // Replaces the node's default, but never extends an enclosing deadline.
  std::optional<Timeout> timeout{};
  // Cancels the calls; replaces an enclosing token.
  std::stop_token stop{};
};

namespace internal {

class CoroutineScope;

// The remote call that a thread is serving.
class ServedCall {
 public:
  virtual std::stop_token StopToken() = 0;

 protected:
  ~ServedCall() = default;
};

}  // namespace internal

// Applies to every remote call that this thread starts while the scope lives. A method that was
// called remotely runs in a scope with its caller's deadline, so nested calls inherit it.
// A coroutine that returns a Future takes its scopes with it across each co_await. In any other
// kind of coroutine, do not keep one across a co_await.
class [[nodiscard]] CallScope {
 public:
  explicit CallScope(const CallOptions& options);
  // For the library: inherits nothing from the enclosing scope. `served` may be null.
  CallScope(internal::ServedCall* served, const internal::CallContext& context)
      : outer_(std::exchange(current_, this)), served_(served), context_(context) {}
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() { current_ = outer_; }

  static constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

  static Clock::time_point Deadline() { return context().deadline.value_or(kNoDeadline); }
  // What a method's std::stop_token parameter receives.
  static std::stop_token StopToken();
  static bool Active() { return current_ != nullptr; }

  // For the library: the innermost scope's.
  static const internal::CallContext& context() {
    return current_ != nullptr ? current_->context_ : kOutsideAnyScope;
  }
  static internal::ServedCall* served() {
    return current_ != nullptr ? current_->served_ : nullptr;
  }

 private:
  friend internal::CoroutineScope;

  static constinit thread_local CallScope* current_;
  static constinit const internal::CallContext kOutsideAnyScope;

  CallScope* outer_;
  internal::ServedCall* served_;
  internal::CallContext context_;
};

// The result of Ref::With; it lives for one expression.
class ScopedRef {
 public:
  ScopedRef(const Ref& ref, const CallOptions& options) : ref_(ref), scope_(options) {}
  const Ref* operator->() const&& { return &ref_; }

 private:
  const Ref& ref_;
  CallScope scope_;
};

inline ScopedRef Ref::With(const CallOptions& options) const { return {*this, options}; }

}  // namespace objwire
