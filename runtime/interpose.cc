// An interposer is part of a class's record for a selector. One object gets its own by moving to a
// hidden subclass, so that no other object pays for it.
#include "objwire/runtime/interpose.h"

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/runtime/internal/side.h"

namespace objwire {
namespace {

using internal::ClassData;
using internal::Interposer;
using internal::TheRegistry;

// What a hook needs of an invocation whose sender has moved on.
struct SavedCall {
  explicit SavedCall(const Invocation& invocation)
      : target(invocation.target()), key(invocation.key()), arguments(key->signature->arguments) {
    boxed.reserve(key->signature->arguments.size());
    for (const Type* type : key->signature->arguments) {
      const std::size_t index = boxed.size();
      if (type->kind == Kind::kOpaque) {
        boxed.emplace_back();
        internal::Convert(*type, invocation.argument_addresses()[index], *type, arguments[index]);
      } else {
        Unbox(boxed.emplace_back(invocation.argument(index)), *type, arguments[index]);
      }
    }
  }

  const Ref target;
  const internal::Key* const key;
  std::vector<Value> boxed;  // Holds the text that `arguments` view.
  const internal::TypedStorage arguments;
};

void RunAfter(const Interposer& hook, Invocation& invocation) {
  if (invocation.mode() == Invocation::Mode::kBlocking) internal::Dispatcher::Settle(invocation);
  internal::PromisePtr later = internal::Dispatcher::TakeDeferred(invocation);
  if (!later) return hook(invocation);
  const auto run_hook = [hook, saved = std::make_shared<SavedCall>(invocation)](void* result) {
    Invocation finished(saved->target.object(), saved->key, saved->arguments.data(), result,
                        Invocation::Mode::kBlocking);
    hook(finished);
  };
  invocation.Defer(
      internal::Promise::Follow(std::move(later), *invocation.signature().result, run_hook));
}

Interposer Arrange(When when, Interposer hook) {
  if (when == When::kInstead) return hook;
  return [when, hook = std::move(hook)](Invocation& invocation) {
    if (when == When::kBefore) hook(invocation);
    invocation.Proceed();
    if (when == When::kAfter) RunAfter(hook, invocation);
  };
}

// Returns what removes it again.
std::function<void()> Add(ClassData& cls, Selector selector, When when, Interposer hook) {
  if (!selector || !hook) throw Error(Code::kMisuse, "Interpose needs a selector and a hook");
  const auto interposer = std::make_shared<const Interposer>(Arrange(when, std::move(hook)));
  const std::lock_guard lock(TheRegistry().mutex);
  RecordFor(cls, selector).interposers.push_back(interposer);
  Invalidate(cls, selector);
  return [&cls, selector, interposer] {
    const std::lock_guard lock(TheRegistry().mutex);
    const auto found = cls.methods.find(selector);
    if (found == cls.methods.end()) return;  // The class has been disposed of.
    internal::MethodRecord& record = found->second;
    std::erase(record.interposers, interposer);
    if (record.interposers.empty() && !record.imp && !record.flags) cls.methods.erase(found);
    Invalidate(cls, selector);
  };
}

}  // namespace

Handle Interpose(Class cls, Selector selector, When when, std::function<void(Invocation&)> hook) {
  if (!cls) return {};
  return Handle(Add(*internal::DataOf(cls), selector, when, std::move(hook)));
}

Handle Interpose(const Ref& object, Selector selector, When when,
                 std::function<void(Invocation&)> hook) {
  if (!object) return {};
  if (Class::From(object)) {
    // Subclasses share the metaclass's methods, so the hook must pick out its own receiver.
    return Interpose(object.GetClass(), selector, When::kInstead,
                     [object, arranged = Arrange(when, std::move(hook))](Invocation& invocation) {
                       invocation.target() == object ? arranged(invocation) : invocation.Proceed();
                     });
  }
  auto remove = Add(internal::HiddenClassOf(object.object()), selector, when, std::move(hook));
  return Handle([weak = Weak(object), remove = std::move(remove)] {
    if (const Ref alive = weak.Lock()) remove();
  });
}

}  // namespace objwire
