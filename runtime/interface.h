// A typed view of an object, so that the compiler checks its sends.
//
//   struct ScopeApi : objwire::Interface {
//     objwire::Stub<Reading(int), "read:"> Read{ref};
//   };
//   ScopeApi scope{node.Lookup("lab.scope")};
//   Reading now = scope.Read(2);
//
// An interface is itself a value that travels as its object, so a Stub may take or return one.
// Unlike a send to nil, a call through an interface that has no object fails with kMisuse.
#pragma once

#include "objwire/runtime/send.h"

namespace objwire {

struct Interface {
  Interface(Ref object = nullptr) : ref(std::move(object)) {}

  Ref ref;
};

template <class Signature, SelectorLiteral Name>
class Stub;

template <class R, class... Params, SelectorLiteral Name>
class Stub<R(Params...), Name> {
 public:
  explicit Stub(Ref ref) : ref_(std::move(ref)) {}

  R operator()(const std::decay_t<Params>&... arguments) const {
    return object().template Send<R, Name>(arguments...);
  }
  Result<R> Try(const std::decay_t<Params>&... arguments) const {
    return objwire::Try([&]() -> R { return (*this)(arguments...); });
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
                                     "it from one, as in Api api{node.Lookup(name)}");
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
