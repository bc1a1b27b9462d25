#include "objwire/runtime/coroutine.h"

namespace objwire::internal {
namespace {

class CoroutinePromise final : public Promise {
 public:
  CoroutinePromise(const Type& type, std::stop_source stop) : stop_(std::move(stop)) {
    Prepare(type);
  }
  void Cancel() override { stop_.request_stop(); }

 private:
  std::stop_source stop_;
};

}  // namespace

CoroutineScope::CoroutineScope(const Type& result)
    : with_creator_(CallScope::StopToken(), Stopper{stop_}),
      caller_(CallScope::context().caller.value_or("")),
      outermost_({.stop = stop_.get_token()}),
      promise_(PromisePtr::Adopt(new CoroutinePromise(result, stop_))) {
  if (outermost_.context_.caller) outermost_.context_.caller = caller_;
}

void CoroutineScope::Suspend() {
  innermost_ = std::exchange(CallScope::current_, outermost_.outer_);
  // The method that started the coroutine may return before it resumes. The deadline, the caller
  // and the stop token stay, but no thread is waiting for the coroutine's later calls.
  for (CallScope* scope = innermost_; scope != outermost_.outer_; scope = scope->outer_) {
    scope->served_ = nullptr;
    scope->context_.chain = {};
  }
}

void CoroutineScope::Resume() {
  if (innermost_ != nullptr)
    outermost_.outer_ = std::exchange(CallScope::current_, std::exchange(innermost_, nullptr));
}

}  // namespace objwire::internal
