// Gives an unmodified C++ class a class in the runtime.
//
//   objwire::Define<Scope>("Scope")
//       .Method("read:", &Scope::Read, {"channel"}, objwire::kIdempotent).Doc("Reads one channel.")
//       .Property("gain", &Scope::gain, &Scope::set_gain);
//
// A method is a member pointer, a function or a lambda. Besides its arguments it may take the
// `T&` (first), `Self`, `std::stop_token` and `Reply<R>`; the runtime supplies those. Any other
// `T&` or `T*` is an out-parameter, whose value the caller gets after the result.
#pragma once

#include <mutex>

#include "objwire/runtime/internal/draft.h"
#include "objwire/runtime/internal/exported.h"
#include "objwire/runtime/object.h"
#include "objwire/runtime/observe.h"

namespace objwire {
namespace internal {

// Not constexpr, so that calling it is a compile error which shows its name.
void objwire_a_selector_needs_one_colon_for_each_argument_or_none();

// The selector of a method that has `kArguments`, or `kOuts` more. A literal is checked as it is
// compiled, and any other when the class is registered.
template <std::size_t kArguments, std::size_t kOuts>
class SelectorOf {
 public:
  template <std::size_t N>
  consteval SelectorOf(const char (&name)[N]) : literal_(name) {
    if (__builtin_constant_p(name[0]) && !NameTakes(name, kArguments) &&
        !NameTakes(name, kArguments + kOuts))
      objwire_a_selector_needs_one_colon_for_each_argument_or_none();
  }
  template <std::convertible_to<Selector> Name>
    requires(!std::is_array_v<std::remove_reference_t<Name>> ||
             !std::is_const_v<std::remove_reference_t<Name>>)
  SelectorOf(Name&& name) : selector_(name) {}  // NOLINT(bugprone-forwarding-reference-overload)

  Selector get() const { return literal_ != nullptr ? Selector(literal_) : selector_; }

 private:
  const char* literal_ = nullptr;
  Selector selector_;
};

template <class T, class F>
using SelectorFor = SelectorOf<Exported<T, F>::kArguments, Exported<T, F>::kOuts>;

template <class... Params>
struct OverloadPicker {
  template <class R>
  constexpr auto operator()(R (*function)(Params...)) const {
    return function;
  }
  template <class R, class C>
  constexpr auto operator()(R (C::*member)(Params...) const) const {
    return member;
  }
  // Being volatile makes this the second choice.
  template <class R, class C>
  constexpr auto operator()(R (C::*member)(Params...)) const volatile {
    return member;
  }
};

template <class T>
Value BoxDefault(const T& value) {
  if constexpr (std::is_same_v<T, std::nullopt_t>)
    return {};
  else
    return Value::From(value);
}

// The part of Builder that needs no types.
class BuilderBase {
 public:
  explicit BuilderBase(Draft draft);
  BuilderBase(const BuilderBase&) = delete;
  BuilderBase& operator=(const BuilderBase&) = delete;
  ~BuilderBase() noexcept(false);

  Class Register();
  operator Class() { return Register(); }

 protected:
  // Throws kMisuse once the class is registered.
  Draft& draft();
  // Throws kMisuse; in a plug-in that is being loaded, it keeps this from being registered instead.
  void Refuse(std::string why);
  void SetConcurrency(Concurrency concurrency);
  static bool CountsArguments(const MethodDraft& method, std::size_t count);
  void AddMethod(MethodDraft method);
  void AddIvar(std::string name, const Type& type);
  void AddProperty(Property property, std::optional<ImpDraft> getter,
                   std::optional<ImpDraft> setter);
  void AddEvent(Event event);
  void SetDefaults(std::vector<Value> defaults);
  void SetDoc(std::string text);
  void SetLossless();
  void SetPeek(std::function<Value(Object*)> peek);

 private:
  enum class Last : std::uint8_t { kClass, kMethod, kProperty, kEvent };

  std::optional<Draft> draft_;
  Class registered_;
  Last last_ = Last::kClass;
  bool faulty_ = false;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

// The ivar behind a property that the runtime holds, and the lock that makes it atomic.
class HeldProperty {
 public:
  HeldProperty(std::string ivar, bool atomic) : ivar_(std::move(ivar)), atomic_(atomic) {}
  void* Address(const Self& self) const;
  std::unique_lock<std::recursive_mutex> Lock(const Self& self) const;

 private:
  std::string ivar_;
  bool atomic_;
};

template <class... Args>
using EventPayload =
    std::tuple_element_t<sizeof...(Args) < 2 ? 0 : sizeof...(Args) + 1,
                         std::tuple<SentAs<Args>..., void, std::tuple<SentAs<Args>...>>>;

// Stands in a C++ object's own callback member, and passes each call on to observers.
template <class... Args>
struct EventHook {
  std::shared_ptr<EventSource> source;
  std::function<void(Args...)> previous;
  const void* home;  // The member that it was put in.

  void operator()(Args... arguments) const {
    if (previous) previous(arguments...);
    if constexpr (sizeof...(Args) == 0) {
      source->Emit(TypeOf<void>(), nullptr);
    } else {
      using Payload = EventPayload<Args...>;
      if constexpr ((std::is_same_v<std::decay_t<Args>, Payload> && ...)) {
        source->Emit(TypeOf<Payload>(), std::addressof(arguments)...);
      } else {
        const auto payload = Payload(Sent<std::decay_t<Args>>::Of(arguments)...);
        source->Emit(TypeOf<Payload>(), std::addressof(payload));
      }
    }
  }
};

}  // namespace internal

// Picks one overload by its parameters, as in `Overload<int, double>(&Stage::Move)`. Of a const and
// a non-const member, it takes the const one.
template <class... Params>
inline constexpr internal::OverloadPicker<Params...>
    Overload;  // NOLINT(readability-identifier-naming)

// Describes a class or category, and registers it at the end of the statement, on conversion to
// Class, or on Register(). Registration throws kMisuse or kNameTaken for a faulty description.
template <class T>
class Builder : public internal::BuilderBase {
 public:
  using Names = std::vector<std::string>;
  using BuilderBase::BuilderBase;

  // If the selector's colons, or the names, count the out-parameters too, then the caller gives
  // those their first values.
  template <class F>
  Builder& Method(internal::SelectorFor<T, F> selector, F function, Names names = {},
                  MethodFlags flags = kNoFlags) {
    return Add<T>(std::move(function),
                  {.selector = selector.get(), .argument_names = std::move(names), .flags = flags});
  }
  // With the pointer as a template argument, the method is inlined into its entry.
  template <auto Pointer>
  Builder& Method(internal::SelectorFor<T, internal::Constant<Pointer>> selector, Names names = {},
                  MethodFlags flags = kNoFlags) {
    return Method(selector, internal::Constant<Pointer>{}, std::move(names), flags);
  }
  template <class F>
  Builder& ClassMethod(internal::SelectorFor<void, F> selector, F function, Names names = {},
                       MethodFlags flags = kNoFlags) {
    return Add<void>(std::move(function), {.selector = selector.get(),
                                           .level = Level::kClass,
                                           .argument_names = std::move(names),
                                           .flags = flags});
  }

  // Lets callers leave out the last arguments of the method added last. So "move:speed:" with one
  // default also answers "move:". Throws kMisuse for a value that does not fit its parameter.
  template <class... Values>
  Builder& Defaults(const Values&... values) {
    SetDefaults(std::vector<Value>(std::initializer_list<Value>{internal::BoxDefault(values)...}));
    return *this;
  }

  // These are never exported, and so may take and return any C++ type.
  template <class F>
  Builder& LocalMethod(Selector selector, F function) {
    AddMethod({.selector = selector,
               .imp = internal::Adapter<T, F>::Draft(std::move(function)),
               .local = true});
    return *this;
  }
  template <class F>
  Builder& LocalClassMethod(Selector selector, F function) {
    AddMethod({.selector = selector,
               .imp = internal::Adapter<void, F>::Draft(std::move(function)),
               .level = Level::kClass,
               .local = true});
    return *this;
  }

  // Exports a selector that is inherited, resolved or forwarded.
  Builder& Export(Selector selector, MethodFlags flags = kNoFlags, Level level = Level::kInstance) {
    AddMethod({.selector = selector, .level = level, .flags = flags | kExported});
    return *this;
  }

  // A data member, or a getter alone for a read-only property.
  template <class Getter>
    requires(!std::is_same_v<Getter, PropertyOptions>)
  Builder& Property(std::string name, Getter getter, PropertyOptions options = {}) {
    if constexpr (std::is_member_object_pointer_v<Getter>) {
      using Member = std::remove_reference_t<std::invoke_result_t<Getter, T&>>;
      const auto get = [getter](const T& object) { return object.*getter; };
      // A view could be set only to text that is about to go.
      if constexpr (!std::is_same_v<Member, internal::SentAs<Member>> ||
                    !internal::Travels<Member>()) {
        return Property(std::move(name), get, std::move(options));
      } else {
        Property(
            std::move(name), get,
            [getter](T& object, Member value) { object.*getter = std::move(value); },
            std::move(options));
        if constexpr (std::is_same_v<Member, std::string> ||
                      (std::is_trivially_copyable_v<Member> && sizeof(Member) <= 256)) {
          SetPeek([getter](internal::Object* object) {
            return Value::From(internal::InstanceOf<T>(object).*getter);
          });
        }
        return *this;
      }
    } else {
      options.readonly = true;
      AddProperty({std::move(name), nullptr, std::move(options)}, Accessor<0>(std::move(getter)),
                  {});
      return *this;
    }
  }

  template <class Getter, class Setter>
    requires(!std::is_same_v<Setter, PropertyOptions>)
  Builder& Property(std::string name, Getter getter, Setter setter, PropertyOptions options = {}) {
    AddProperty({std::move(name), nullptr, std::move(options)}, Accessor<0>(std::move(getter)),
                Accessor<1>(std::move(setter)));
    return *this;
  }

  // A property whose value the runtime holds, in an ivar named with a leading underscore.
  template <class V>
  Builder& Property(const std::string& name, const PropertyOptions& options = {}) {
    static_assert(std::is_same_v<V, internal::Owned<V>>,
                  "objwire: a property owns its value; use std::string");
    if (options.dynamic) {
      AddProperty({name, &TypeOf<V>(), options}, {}, {});
    } else if (options.ownership != Ownership::kWeak) {
      AddHeld<V, V>(name, options);
    } else if constexpr (internal::KindOf<V>() == Kind::kObject) {
      AddHeld<V, Weak>(name, options);
    } else {
      Refuse("the property " + name + " is no object, so it cannot be weak");
    }
    return *this;
  }

  // An event that the program sends with Emit.
  template <class V = void>
  Builder& Event(std::string name) {
    internal::Require<"an event's value", V>();
    AddEvent({std::move(name), &TypeOf<V>()});
    return *this;
  }

  // An event that the C++ object emits by calling its own std::function member. The member is
  // hooked when the object is made or first wrapped; a function already in it is still called, and
  // assigning to it later removes the hook.
  template <class Owner, class... Args>
  Builder& Event(const std::string& name, std::function<void(Args...)> Owner::* member) {
    draft().event_hooks.push_back([name, member](internal::Object* object) {
      auto& callback = internal::InstanceOf<T>(object).*member;
      using Hook = internal::EventHook<Args...>;
      // A copy of a C++ object has a copy of the other's hook.
      Hook* const hook = callback.template target<Hook>();
      if (hook == nullptr || hook->home != &callback) {
        callback = Hook{std::make_shared<internal::EventSource>(name),
                        std::move(hook != nullptr ? hook->previous : callback), &callback};
      }
      callback.template target<Hook>()->source->Bind(Ref::Retain(object));
    });
    return Event<internal::EventPayload<Args...>>(name);
  }

  // Lets subscribers watch the property or event added last with Delivery::kLossless. Any of them
  // can then slow down the thread that changes or emits it.
  Builder& AllowLossless() {
    SetLossless();
    return *this;
  }

  // Storage in each instance, value-initialized. Throws kMisuse for a name that the class has,
  // in a category, and after registration.
  template <class V>
  Builder& Ivar(std::string name) {
    static_assert(std::is_default_constructible_v<V>,
                  "objwire: an ivar needs a default constructor");
    AddIvar(std::move(name), TypeOf<V>());
    return *this;
  }

  Builder& Adopts(Protocol protocol) {
    draft().protocols.push_back(protocol);
    return *this;
  }

  Builder& Calls(Concurrency concurrency) {
    SetConcurrency(concurrency);
    return *this;
  }

  // Documents the member added last, or the class if there is none yet.
  Builder& Doc(std::string text) {
    SetDoc(std::move(text));
    return *this;
  }

 private:
  template <class Instance, class F>
  Builder& Add(F function, internal::MethodDraft method) {
    using Method = internal::Exported<Instance, F>;
    method.is_unaware =
        !Method::kTakesSelf &&
        (std::is_pointer_v<F> || !std::is_void_v<typename internal::Callable<F>::Owner>);
    if constexpr (Method::kOuts != 0 && Method::kTravels) {
      if (CountsArguments(method, Method::kArguments + Method::kOuts))
        method.imp = internal::DraftExported<Instance, true>(function);
    }
    if (!method.imp) method.imp = internal::DraftExported<Instance>(std::move(function));
    AddMethod(std::move(method));
    return *this;
  }

  template <std::size_t kArguments, class F>
  static internal::ImpDraft Accessor(F function) {
    static_assert(internal::Exported<T, F>::kArguments == kArguments,
                  "objwire: a getter takes no argument, and a setter takes one");
    return internal::DraftExported<T>(std::move(function));
  }

  template <class V, class Held>
  void AddHeld(const std::string& name, const PropertyOptions& options) {
    const internal::HeldProperty held("_" + name, !options.nonatomic);
    const auto get = [held](Self self) {
      const auto lock = held.Lock(self);
      const Held& value = internal::Cast<Held>(held.Address(self));
      if constexpr (std::is_same_v<Held, V>)
        return value;
      else
        return Value(value.Lock()).As<V>();
    };
    const auto set = [held, copy = options.ownership == Ownership::kCopy](Self self, V value) {
      static_cast<void>(copy);  // Only objects are copied by a send.
      Held next = [&]() -> Held {
        if constexpr (internal::KindOf<V>() == Kind::kObject) {
          const Ref ref = internal::ObjectTraits<V>::ToRef(value);
          if constexpr (!std::is_same_v<Held, V>)
            return ref;
          else
            return copy ? Value(ref.Send<Ref, "copy">()).As<V>() : std::move(value);
        } else {
          return std::move(value);
        }
      }();
      const auto lock = held.Lock(self);
      std::swap(internal::Cast<Held>(held.Address(self)), next);
    };
    AddIvar("_" + name, TypeOf<Held>());
    AddProperty({name, &TypeOf<V>(), options, "_" + name}, Accessor<0>(get), Accessor<1>(set));
  }
};

// Names a class by handle or by name. A name need not be registered yet: the definition waits.
struct ClassName : internal::ClassName {
  ClassName() = default;
  ClassName(Class cls) : internal::ClassName{.cls = cls} {
    if (!cls)
      internal::ThrowOrCollect(
          {Code::kMisuse, "the null class can be neither inherited nor extended"});
  }
  ClassName(const char* name) : internal::ClassName{.name = name} {}
};

// A class whose instances hold a T. With no T, a class that adds no C++ type to its superclass.
template <class T = void>
Builder<T> Define(std::string name, ClassName superclass = {}) {
  internal::Draft draft{.name = std::move(name),
                        .base = std::move(superclass),
                        .type = internal::InstanceTypeOf<T>()};
  if constexpr (!std::is_void_v<T>) internal::DescribeConstruction<T>(draft.layout);
  return Builder<T>(std::move(draft));
}

// A subclass of Base's class, which may be defined later.
template <class T, class Base>
Builder<T> Define(std::string name) {
  static_assert(
      requires(Base* base) { static_cast<T*>(base); } && std::is_base_of_v<Base, T>,
      "objwire: Base must be a public, non-virtual base of T");
  internal::Draft draft{.name = std::move(name),
                        .base = {.type = internal::InstanceTypeOf<Base>()},
                        .type = internal::InstanceTypeOf<T>()};
  internal::DescribeConstruction<T>(draft.layout);
  // A pointer to bare storage may be converted to a base that is not virtual.
  std::allocator<T> allocator;
  T* const derived = allocator.allocate(1);
  Base* const base = derived;
  draft.offset_from_base =
      reinterpret_cast<std::byte*>(derived) - reinterpret_cast<std::byte*>(base);
  allocator.deallocate(derived, 1);
  return Builder<T>(std::move(draft));
}

// A class with no superclass, and so with none of Object's methods.
inline Builder<void> DefineRoot(std::string name) {
  return Builder<void>({.form = internal::Draft::Form::kRoot, .name = std::move(name)});
}

// A category: adds methods to a class and overrides its own. New ones are exported only with
// kExported. The class may be defined later.
template <class T>
Builder<T> Extend() {
  return Builder<T>(
      {.form = internal::Draft::Form::kCategory, .base = {.type = internal::InstanceTypeOf<T>()}});
}
inline Builder<void> Extend(ClassName cls) {
  return Builder<void>({.form = internal::Draft::Form::kCategory, .base = std::move(cls)});
}

}  // namespace objwire
