#include "objwire/runtime/invocation.h"

#include <deque>

#include "objwire/runtime/internal/dispatch.h"

namespace objwire {

// The sender's arguments are never written to; a changed one lives here.
struct Invocation::Replacements {
  std::vector<void*> addresses;
  std::deque<Value> boxed{};
  std::deque<internal::TypedStorage> typed{};
};

void Invocation::DeleteReplacements::operator()(Replacements* replacements) const {
  delete replacements;
}

void Invocation::CheckIndex(std::size_t index) const {
  if (index < signature().arguments.size()) return;
  throw Error(Code::kMisuse,
              selector().name() + " has no argument at index " + std::to_string(index));
}

Value Invocation::argument(std::size_t index) const {
  CheckIndex(index);
  return Box(*signature().arguments[index], arguments_[index]);
}

void Invocation::SetArgument(std::size_t index, Value value) {
  CheckIndex(index);
  if (replacements_ == nullptr) {
    replacements_.reset(new Replacements{{arguments_, arguments_ + signature().arguments.size()}});
    arguments_ = replacements_->addresses.data();
  }
  const Type& type = *signature().arguments[index];
  void* const typed = replacements_->typed.emplace_back(type)[0];
  Unbox(replacements_->boxed.emplace_back(std::move(value)), type, typed);
  replacements_->addresses[index] = typed;
}

void Invocation::SetSelector(Selector selector) {
  key_ = internal::InternKey(selector, *key_->signature, key_->shape);
}

Value Invocation::result() {
  Settle();
  return Box(*signature().result, result_);
}

void Invocation::SetResult(const Value& value) {
  deferred_ = {};
  Unbox(value, *signature().result, result_);
}

void Invocation::InvokeWith(const Ref& target) {
  internal::Dispatcher::SendTo(*this, target.object());
}

void Invocation::Proceed() {
  if (plan_ == nullptr)
    throw Error(Code::kMisuse, "Proceed is for interposers; a forwarder calls InvokeWith");
  internal::Dispatcher::Proceed(*this);
}

void Invocation::Settle() {
  if (!deferred_) return;
  const internal::PromisePtr promise = std::move(deferred_);
  promise->Await();
  internal::Dispatcher::DeliverResult(*this, promise->type(), promise->result());
}

}  // namespace objwire
