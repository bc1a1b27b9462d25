// A message in flight, as `forwardInvocation:` and interposers see it.
#pragma once

#include <memory>

#include "objwire/runtime/call_context.h"
#include "objwire/runtime/internal/promise.h"
#include "objwire/runtime/type.h"

namespace objwire {

namespace internal {
struct Dispatcher;
struct Plan;
}  // namespace internal

// It refers to the sender's own arguments and boxes them only on request, so it is valid only
// until the hook that received it returns.
class Invocation {
 public:
  using Mode = internal::CallMode;  // kBlocking, kAsync or kOneway.

  Invocation(internal::Object* target, const internal::Key* key, void* const* arguments,
             void* result, Mode mode)
      : target_(target), key_(key), arguments_(arguments), result_(result), mode_(mode) {}
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  Ref target() const { return Ref::Retain(target_); }
  Selector selector() const { return key_->selector; }
  // The sender's signature.
  const Signature& signature() const { return *key_->signature; }
  Mode mode() const { return mode_; }

  Value argument(std::size_t index) const;
  // Waits if the method answers later.
  Value result();

  // A value must fit the sender's signature without loss, or these throw kBadArguments.
  void SetArgument(std::size_t index, Value value);
  void SetResult(const Value& value);
  // Changes what InvokeWith sends. Proceed still runs the method that was first looked up.
  void SetSelector(Selector selector);

  // Sends the message, as it now stands, to `target`, and keeps the result.
  void InvokeWith(const Ref& target);

  // In an interposer: runs what the interposer stands in front of.
  void Proceed();

  // For forwarders that work on typed memory, which `signature()` describes.
  const internal::Key* key() const { return key_; }
  void* const* argument_addresses() const { return arguments_; }
  void* result_address() const { return result_; }
  // Answers through `promise`, whose type need not be the signature's.
  void Defer(internal::PromisePtr promise) { deferred_ = std::move(promise); }

 private:
  friend internal::Dispatcher;
  struct Replacements;
  struct DeleteReplacements {
    void operator()(Replacements* replacements) const;
  };

  void CheckIndex(std::size_t index) const;
  // Moves a deferred answer into the result.
  void Settle();

  internal::Object* target_;
  const internal::Key* key_;
  void* const* arguments_;
  void* result_;
  Mode mode_;
  std::uint32_t next_interposer_ = 0;
  const internal::Plan* plan_ = nullptr;
  internal::PromisePtr deferred_;
  std::unique_ptr<Replacements, DeleteReplacements> replacements_;
};

}  // namespace objwire
