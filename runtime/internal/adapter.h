// Turns a member pointer, function or lambda into a method's entries.
#pragma once

#include <cstring>
#include <stop_token>

#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/imp.h"
#include "objwire/runtime/internal/running_imps.h"

namespace objwire::internal {

// A member or function pointer that is known at compile time, so that its call can be inlined.
template <auto Pointer>
struct Constant {
  template <class First, class... Args>
    requires std::is_member_pointer_v<decltype(Pointer)>
  decltype(auto) operator()(First& object, Args&&... arguments) const {
    return (object.*Pointer)(std::forward<Args>(arguments)...);
  }
  template <class... Args>
    requires std::is_pointer_v<decltype(Pointer)>
  decltype(auto) operator()(Args&&... arguments) const {
    return Pointer(std::forward<Args>(arguments)...);
  }
};

// `Type` is the callable's signature, in which a member's object is the first parameter.
template <class F>
struct Callable {
  static_assert(
      Lambda<F> || kIs<F, std::function>,
      "objwire: a method is a member pointer, a function, or a lambda with no auto parameters");
  template <class Sig>
  static Sig* Strip(const std::function<Sig>&);
  using Type = std::remove_pointer_t<decltype(Strip(std::function{std::declval<F>()}))>;
  using Owner = void;
};
template <class R, class C, class... P, bool kNoexcept>
struct Callable<R (C::*)(P...) noexcept(kNoexcept)> {
  using Type = R(C&, P...);
  using Owner = C;
};
template <class R, class C, class... P, bool kNoexcept>
struct Callable<R (C::*)(P...) const noexcept(kNoexcept)> : Callable<R (C::*)(P...)> {};
template <class R, class C, class... P, bool kNoexcept>
struct Callable<R (C::*)(P...) & noexcept(kNoexcept)> : Callable<R (C::*)(P...)> {};
template <class R, class C, class... P, bool kNoexcept>
struct Callable<R (C::*)(P...) const & noexcept(kNoexcept)> : Callable<R (C::*)(P...)> {};
template <auto Pointer>
struct Callable<Constant<Pointer>> : Callable<decltype(Pointer)> {};

// Parameters that are not arguments are filled in by the runtime.
enum class Role : std::uint8_t { kArgument, kInstance, kSelf, kStop, kReply };

// The type in which an argument is kept for the frame entry.
template <class P>
using Stored = std::conditional_t<
    MutableReference<P>, Mutable<std::remove_reference_t<P>>,
    std::conditional_t<std::is_same_v<std::decay_t<P>, std::string_view>, Text, Owned<P>>>;

// Lends the caller's own std::string if it passed one.
class BorrowedString {
 public:
  explicit BorrowedString(const Text& text) : whole_(text.whole) {
    if (whole_ == nullptr) copy_.assign(text.view);
  }
  operator const std::string&() const { return whole_ != nullptr ? *whole_ : copy_; }
  operator const char*() const { return whole_ != nullptr ? whole_->c_str() : copy_.c_str(); }

 private:
  const std::string* whole_;
  std::string copy_;
};

template <class P, class C>
decltype(auto) FromCanonical(const C& value) {
  using Plain = std::decay_t<P>;
  if constexpr (MutableReference<P>)
    return *value.pointer;
  else if constexpr (Integer<Plain>)
    return Narrow<Plain>(value, Ran::kNo);
  else if constexpr (std::is_same_v<Plain, std::string_view>)
    return std::string_view(value.view);
  else if constexpr (std::is_same_v<P, const std::string&> || std::is_same_v<Plain, const char*>)
    return BorrowedString(value);
  else if constexpr (std::is_same_v<C, Text>)
    return std::string(value.view);
  else if constexpr (std::is_rvalue_reference_v<P>)
    return Plain(value);
  else
    return value;
}

template <class P>
decltype(auto) FromStored(void* address) {
  Stored<P>& value = Cast<Stored<P>>(address);
  if constexpr (MutableReference<P>)
    return *value.pointer;
  else if constexpr (std::is_same_v<Stored<P>, Text>)
    return std::string_view(value.view);
  else if constexpr (std::is_same_v<std::decay_t<P>, const char*>)
    return value.c_str();
  else
    return std::move(value);
}

// Sorts the parameters of a method of T, which is void for a class with no C++ type.
template <class T, class Sig>
struct Parameters;

template <class T, class R, class... P>
struct Parameters<T, R(P...)> {
  template <class Param>
  static constexpr Role RoleOf() {
    using Plain = std::decay_t<Param>;
    if (std::is_same_v<Plain, Self>) return Role::kSelf;
    if (std::is_same_v<Plain, std::stop_token>) return Role::kStop;
    if (kIs<Plain, Reply>) return Role::kReply;
    if constexpr (std::is_class_v<Plain> && std::is_class_v<T>) {
      if (std::is_lvalue_reference_v<Param> && std::is_base_of_v<Plain, T>) return Role::kInstance;
    }
    return Role::kArgument;
  }

  static constexpr std::array<Role, sizeof...(P)> kRoles = [] {
    std::array<Role, sizeof...(P)> roles{RoleOf<P>()...};
    bool leading = true;  // Only the first parameter, or the one after Self, can be the instance.
    for (Role& role : roles) {
      if (role == Role::kInstance && !leading) role = Role::kArgument;
      leading = leading && role == Role::kSelf;
    }
    return roles;
  }();

  static constexpr std::size_t Count(Role role, std::size_t before = sizeof...(P)) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < before; ++i) count += kRoles[i] == role ? 1 : 0;
    return count;
  }
  static constexpr std::size_t Position(Role role, std::size_t n) {
    std::size_t i = 0;
    while (i < sizeof...(P) && (kRoles[i] != role || Count(role, i) != n)) ++i;
    return i;
  }

  static constexpr std::size_t kCount = sizeof...(P);
  template <std::size_t I>
  using At = std::tuple_element_t<I, std::tuple<P..., Reply<R>>>;
  template <std::size_t N>
  using Argument = At<Position(Role::kArgument, N)>;
  using Returned = R;
  using Answer = typename std::decay_t<At<Position(Role::kReply, 0)>>::value_type;
};

template <class T, class F, class Params = Parameters<T, typename Callable<F>::Type>,
          class = std::make_index_sequence<Params::Count(Role::kArgument)>>
struct Adapter;

template <class T, class F, class Params, std::size_t... N>
struct Adapter<T, F, Params, std::index_sequence<N...>> {
  template <std::size_t I>
  using Argument = typename Params::template Argument<I>;
  using Answer = typename Params::Answer;
  using Canon = ShapeFor<Answer, Stored<Argument<N>>...>;
  using Result = CanonicalResult<Answer>;

  static constexpr bool kDeferred = Params::Count(Role::kReply) > 0;
  static constexpr bool kEmpty = std::is_empty_v<F> && std::is_default_constructible_v<F>;
  static constexpr bool kPointer = std::is_pointer_v<F> || std::is_member_pointer_v<F>;

  static_assert(!kIs<Answer, Future>,
                "objwire: a method cannot return a Future; take a Reply, and answer through that");
  static_assert(!kDeferred || std::is_void_v<typename Params::Returned>,
                "objwire: a method that takes a Reply must return void");
  static_assert(std::is_void_v<typename Callable<F>::Owner> || Params::Count(Role::kInstance) == 1,
                "objwire: this member belongs to another C++ class, or is given as a class method");
  static_assert((std::is_copy_constructible_v<Stored<Argument<N>>> && ...) &&
                    (std::is_default_constructible_v<Stored<Argument<N>>> && ...),
                "objwire: an argument must be copyable and default-constructible; take any other "
                "as `T&` in a LocalMethod");

  // What a call needs besides its arguments.
  struct Context {
    Object* self{};
    Selector selector{};
    ImpData* imp{};
    PromisePtr* promise{};
  };

  template <std::size_t I, class Source>
  [[gnu::always_inline]] static decltype(auto) Parameter(const Context& context,
                                                         const Source& source) {
    constexpr Role kRole = Params::kRoles[I];
    if constexpr (kRole == Role::kInstance)
      return InstanceOf<T>(context.self);
    else if constexpr (kRole == Role::kSelf)
      return Self(context.self, context.selector, context.imp->owner);
    else if constexpr (kRole == Role::kStop)
      return CallScope::StopToken();
    else if constexpr (kRole == Role::kReply)
      return Reply<Answer>(*context.promise);
    else if constexpr (std::is_pointer_v<Source>)
      return FromStored<typename Params::template At<I>>(source[Params::Count(kRole, I)]);
    else
      return FromCanonical<typename Params::template At<I>>(
          std::get<Params::Count(kRole, I)>(source));
  }

  static decltype(auto) Function([[maybe_unused]] ImpData* imp) {
    if constexpr (kEmpty) {
      return F{};
    } else if constexpr (kPointer) {
      F pointer;
      std::memcpy(&pointer, imp->pointer, sizeof pointer);
      return pointer;
    } else {
      return *static_cast<F*>(imp->closure.get());
    }
  }

  // The result is copied here, while the arguments that it may refer to still live.
  template <class Out, class Source, std::size_t... I>
  [[gnu::always_inline]] static Out Run(const Context& context, const Source& source,
                                        std::index_sequence<I...>) {
    if constexpr (std::is_same_v<typename Params::Returned, const char*>) {
      return std::string(
          Pass(std::invoke(Function(context.imp), Parameter<I>(context, source)...)).view);
    } else {
      return static_cast<Out>(std::invoke(Function(context.imp), Parameter<I>(context, source)...));
    }
  }

  template <class... Args>
  [[gnu::always_inline]] static Result RunIn(Object* self, const Slot* slot, ImpData* imp,
                                             const Args&... arguments) {
    const Selector selector = Params::Count(Role::kSelf) == 0
                                  ? Selector()
                                  : slot->key.load(std::memory_order_relaxed)->selector;
    return Run<Result>({self, selector, imp}, std::tie(arguments...),
                       std::make_index_sequence<Params::kCount>());
  }

  // If not, the method is being replaced.
  static bool IsThisCode(const ImpData& imp) {
    return imp.entry.load(std::memory_order_acquire) == reinterpret_cast<Entry>(&TypedEntry);
  }

  [[gnu::noinline]] static Result CountedEntry(
      Object* self, const Slot* slot, Passed<Canonical<Stored<Argument<N>>>>... arguments) {
    EnableImpMarks();
    const Counted<ImpData> imp = AcquireImp(*slot);
    if (!imp || !IsThisCode(*imp)) return Canon::Indirect(self, slot, arguments...);
    return RunIn(self, slot, &*imp, arguments...);
  }

  static Result TypedEntry(Object* self, const Slot* slot,
                           Passed<Canonical<Stored<Argument<N>>>>... arguments) {
    if constexpr (kEmpty && Params::Count(Role::kSelf) == 0) {
      return RunIn(self, slot, nullptr, arguments...);
    } else {
      const std::uintptr_t word = slot->imp.load(std::memory_order_acquire);
      if ((word & kTagMask) != 0) [[unlikely]]
        return Canon::Indirect(self, slot, arguments...);
      auto* const imp = reinterpret_cast<ImpData*>(word);
      if constexpr (kEmpty || kPointer) {
        if (!IsThisCode(*imp)) [[unlikely]]
          return Canon::Indirect(self, slot, arguments...);
        return RunIn(self, slot, imp, arguments...);
      } else {
        if (std::atomic<const void*>* const mark = FreeImpMark()) [[likely]] {
          const MarkedImp marked(*mark, *imp);
          // The slot is read again, in case the ImpData has been reused for the same code.
          if (IsThisCode(*imp)) [[likely]] {
            if (slot->imp.load(std::memory_order_acquire) == word) [[likely]]
              return RunIn(self, slot, imp, arguments...);
          }
        }
        return CountedEntry(self, slot, arguments...);
      }
    }
  }

  static PromisePtr Frame(Object* self, Selector selector, ImpData* imp, void* const* arguments,
                          [[maybe_unused]] void* result) {
    constexpr std::make_index_sequence<Params::kCount> kAll;
    PromisePtr promise;
    if constexpr (kDeferred) promise = Promise::Make(TypeOf<Result>());
    if constexpr (std::is_void_v<typename Params::Returned>) {
      Run<void>({self, selector, imp, &promise}, arguments, kAll);
    } else {
      Cast<Owned<Answer>>(result) = Run<Owned<Answer>>({self, selector, imp}, arguments, kAll);
    }
    return promise;
  }

  static ImpDraft Draft([[maybe_unused]] F function) {
    ImpDraft draft{{nullptr, &Frame, Canon::kShape.canonical,
                    &SignatureOf<Owned<Answer>, Stored<Argument<N>>...>(), nullptr}};
    if constexpr (!kDeferred) draft.code.entry = reinterpret_cast<Entry>(&TypedEntry);
    if constexpr (Params::Count(Role::kInstance) > 0) draft.code.receiver = InstanceTypeOf<T>();
    if constexpr (kPointer) {
      std::memcpy(draft.pointer.data(), &function, sizeof function);
    } else if constexpr (!kEmpty) {
      draft.closure = std::make_shared<F>(std::move(function));
    }
    return draft;
  }
};

// With T void, a member pointer names its own class.
template <class T, class F>
ImpDraft DraftImp(F function) {
  using Instance = std::conditional_t<std::is_void_v<T>, typename Callable<F>::Owner, T>;
  return Adapter<Instance, F>::Draft(std::move(function));
}

}  // namespace objwire::internal
