#include "objwire/runtime/internal/shorter_selectors.h"

#include "objwire/runtime/internal/dispatch.h"

namespace objwire::internal {
namespace {

// The closure is the Key of the whole selector.
PromisePtr SendWhole(Object* self, Selector /*selector*/, ImpData* imp, void* const* given,
                     void* result) {
  const Key* key = Cast<const Key*>(imp->closure.get());
  const Signature& whole = *key->signature;
  const std::size_t count = imp->code.declared->arguments.size();
  const TypedStorage storage(whole.arguments);
  FillDefaults(whole, count, storage.data());
  std::vector<void*> arguments(given, given + count);
  arguments.insert(arguments.end(), storage.data() + count,
                   storage.data() + whole.arguments.size());
  Invocation invocation(self, key, arguments.data(), result, Invocation::Mode::kAsync);
  Dispatcher::Run(invocation, *FindSlot(IsaOf(self), key));
  return Dispatcher::TakeDeferred(invocation);
}

}  // namespace

std::string ShorterSelector(std::string_view selector, std::size_t count) {
  if (!selector.contains(':')) return std::string(selector);
  std::size_t end = count == 0 ? selector.find(':') : 0;
  for (; count > 0; --count) end = selector.find(':', end) + 1;
  return std::string(selector.substr(0, end));
}

std::vector<MethodDraft> ShorterMethods(const MethodDraft& whole) {
  std::vector<MethodDraft> methods;
  if (!whole.imp || !whole.selector.name().contains(':')) return methods;
  const Signature& signature = *whole.imp->code.declared;
  for (std::size_t count = signature.arguments.size() - signature.defaults.size();
       count < signature.arguments.size(); ++count) {
    MethodDraft& method = methods.emplace_back(whole);
    method.selector = ShorterSelector(whole.selector.name(), count);
    if (!method.argument_names.empty()) method.argument_names.resize(count);
    Signature shorter{signature.result, signature.arguments};
    shorter.arguments.resize(count);
    method.imp = ImpDraft{
        .code = {nullptr, &SendWhole, &typeid(void), &KeepSignature(std::move(shorter)), nullptr},
        .closure = std::make_shared<const Key*>(InternKey(whole.selector, signature, nullptr))};
  }
  return methods;
}

}  // namespace objwire::internal
