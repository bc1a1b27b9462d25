// A typed view of an object, so that the compiler checks its sends.
//
//   struct ScopeApi : objwire::Interface {
//     objwire::Stub<Reading(int), "read:"> Read{ref};
//   };
//   auto scope = node.Lookup<ScopeApi>("lab.scope");
//   Reading now = scope.Read(2);
//
// An interface is itself a value that travels as its object, so a Stub may take or return one.
// Unlike a send to nil, a call through an interface that has no object fails with kMisuse.
#pragma once

#include "objwire/runtime/class.h"
#include "objwire/runtime/exception.h"
#include "objwire/runtime/protocol.h"
#include "objwire/runtime/send.h"

namespace objwire {

struct Interface {
  Interface(Ref object = nullptr) : ref(std::move(object)) {}

  Ref ref;
};

namespace internal {

// While one lives, the Stubs that this thread constructs add what they send to `requirements`.
struct StubRecorder {
  StubRecorder();
  StubRecorder(const StubRecorder&) = delete;
  StubRecorder& operator=(const StubRecorder&) = delete;
  ~StubRecorder();

  static void Note(const char* selector, const Signature& (*signature)());

  std::vector<Requirement> requirements;
};

// Throws kBadArguments, with all that does not fit. `find` gives the signature of the method that
// would take a send, or null.
void CheckRequirements(const std::vector<Requirement>& requirements, std::string_view subject,
                       const std::function<const Signature*(const Requirement&)>& find);
void CheckRequirements(const std::vector<Requirement>& requirements, Class cls);

}  // namespace internal

// What the Stubs of an interface send.
template <std::derived_from<Interface> Api>
std::vector<Requirement> RequirementsOf() {
  internal::StubRecorder recorder;
  [[maybe_unused]] const Api recorded{Ref()};
  return std::move(recorder.requirements);
}

// For a server: throws kBadArguments, with all that does not fit, unless other processes can call
// instances of `cls` through Api.
template <std::derived_from<Interface> Api>
void CheckImplements(Class cls) {
  internal::CheckRequirements(RequirementsOf<Api>(), cls);
}

// Calling it throws any of `Exceptions` as itself; see exception.h.
template <class Signature, SelectorLiteral Name, class... Exceptions>
class Stub;

template <class R, class... Params, SelectorLiteral Name, class... Exceptions>
class Stub<R(Params...), Name, Exceptions...> {
 public:
  explicit Stub(Ref ref) : ref_(std::move(ref)) {
    if (!ref_)
      internal::StubRecorder::Note(Name.text,
                                   &internal::SignatureOf<R, internal::Owned<Params>...>);
  }

  R operator()(const std::decay_t<Params>&... arguments) const {
    return Expecting<Exceptions...>([&] { return object().template Send<R, Name>(arguments...); });
  }
  Result<R> Try(const std::decay_t<Params>&... arguments) const {
    return objwire::Try([&]() -> R { return object().template Send<R, Name>(arguments...); });
  }
  Future<R> Async(const std::decay_t<Params>&... arguments) const {
    return object().template SendAsync<R, Name>(arguments...);
  }
  void Oneway(const std::decay_t<Params>&... arguments) const {
    object().template SendOneway<Name>(arguments...);
  }

 private:
  const Ref& object() const {
    if (!ref_) [[unlikely]]
      throw Error(Code::kMisuse, std::string(Name.text) +
                                     " was sent through an Interface that has no object; construct "
                                     "it from one, as in node.Lookup<Api>(name)");
    return ref_;
  }

  Ref ref_;
};

template <std::derived_from<Interface> T>
struct internal::ObjectTraits<T> {
  static void Describe(Type& /*type*/) {}
  static Ref ToRef(const T& interface) { return interface.ref; }
  static bool FromRef(T& interface, const Ref& ref) {
    interface = T{ref};
    return true;
  }
};

}  // namespace objwire
