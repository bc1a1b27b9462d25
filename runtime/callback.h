// Lets a std::function pass wherever an object can: as an object that answers `call`.
#pragma once

#include <functional>

#include "objwire/runtime/define.h"

namespace objwire::internal {

template <class R, class... Args>
  requires(CallbackTravels(static_cast<std::function<R(Args...)>*>(nullptr)))
struct ObjectTraits<std::function<R(Args...)>> {
  using Function = std::function<R(Args...)>;

  // The C++ object inside a callback that this process made.
  struct Local {
    Function function;
    R Call(Args... arguments) const { return function(std::forward<Args>(arguments)...); }
  };

  // The function that stands for an object made elsewhere.
  struct Sender {
    Ref ref;
    R operator()(Args... arguments) const { return ref.Send<R, "call">(arguments...); }
  };

  static void Describe(Type& type) {
    type.fields = {{"", &TypeOf<Owned<R>>()}, {"", &TypeOf<Owned<Args>>()}...};
  }

  static Ref ToRef(const Function& function) {
    if (!function) return nullptr;
    if (const auto* sender = function.template target<Sender>()) return sender->ref;
    [[maybe_unused]] static const Class cls = [] {
      Draft draft{
          .form = Draft::Form::kCallback, .name = "Callback", .type = InstanceTypeOf<Local>()};
      DescribeConstruction<Local>(draft.layout);
      draft.methods.push_back({"call", DraftImp<Local>(Constant<&Local::Call>{})});
      return Submit(std::move(draft));
    }();
    return New<Local>(Local{function});
  }

  static bool FromRef(Function& function, const Ref& ref) {
    const Local* local = ref.If<Local>();
    function = local != nullptr ? local->function : ref ? Function(Sender{ref}) : nullptr;
    return true;
  }
};

}  // namespace objwire::internal
