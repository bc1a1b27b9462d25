// A Class is an object too: it takes sends, and its own class is its metaclass.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "objwire/runtime/internal/adapter.h"
#include "objwire/runtime/members.h"
#include "objwire/runtime/protocol.h"

namespace objwire {

struct Method;

// A plain handle: copying one counts nothing. Every query on the null class gives nil or zero.
// Class methods are the instance methods of `metaclass()`. All members are thread-safe.
class Class : public Receiver<Class> {
 public:
  Class() = default;
  explicit Class(internal::ClassHead* head) : head_(head) {}

  // "Object", which every class inherits unless it is a root itself.
  static Class Root();
  // These three see registered classes only, and do not initialize them.
  static Class Find(std::string_view name);
  static std::vector<Class> All();
  template <class T>
  static Class Of() {
    return Of(*internal::InstanceTypeOf<T>());
  }
  static Class Of(const internal::InstanceType& type);
  // Null unless `object` is a class.
  static Class From(const Ref& object);

  explicit operator bool() const { return head_ != nullptr; }
  friend bool operator==(Class a, Class b) { return a.head_ == b.head_; }
  operator Ref() const { return Ref::Retain(head_); }

  std::string_view name() const;
  std::string doc() const;
  Class superclass() const;
  Class metaclass() const;
  bool is_metaclass() const;
  std::size_t instance_size() const;
  Concurrency concurrency() const;
  // True of the class itself too.
  bool IsSubclassOf(Class ancestor) const;

  // The lists omit what is inherited; the lookups find it. A method that a category shadows is
  // listed after the category's.
  std::vector<Method> Methods() const;
  std::vector<Ivar> Ivars() const;
  std::vector<Property> Properties() const;
  std::vector<Event> Events() const;
  std::vector<Protocol> Protocols() const;
  // Consults the resolver.
  std::optional<Method> FindMethod(Selector selector) const;
  std::optional<Ivar> FindIvar(std::string_view name) const;
  std::optional<Property> FindProperty(std::string_view name) const;
  std::optional<Event> FindEvent(std::string_view name) const;

  // Consults the resolver, but not forwarding.
  bool InstancesRespondTo(Selector selector) const;
  // Initializes the class, so that the result may be called. Null if there is no such method.
  Imp ImpFor(Selector selector) const;
  // The flags of the nearest method or `Export` of this name. Runs no resolver.
  MethodFlags FlagsOf(Selector selector) const;

  // Returns false if the class itself defines `selector`; overrides an inherited method, whose
  // flags it keeps. `function` is an Imp or a callable; name T if a lambda takes the `T&`.
  template <class T = void, class F>
  bool AddMethod(Selector selector, F function, MethodFlags flags = kNoFlags) const {
    return AddImp(selector, Adapt<T>(std::move(function)), flags);
  }

  // Returns the old Imp, or adds the method and returns null if the class itself had none.
  // Throws kMisuse if the signature would change.
  template <class T = void, class F>
  Imp ReplaceMethod(Selector selector, F function) const {
    return ReplaceImp(selector, Adapt<T>(std::move(function)));
  }

  // Whether the class itself declares it; Ref::ConformsTo asks superclasses too.
  bool Adopts(Protocol protocol) const;
  // Returns false if the class adopts it already.
  bool AddProtocol(Protocol protocol) const;

  // Frees the name and methods of a class that was defined with no C++ type of its own. Throws
  // kMisuse while it has instances or subclasses. Handles to it stay safe to use.
  void Dispose() const;

  internal::ClassHead* object() const { return head_; }

 private:
  template <class T, class F>
  Imp Adapt(F function) const {
    if constexpr (std::is_same_v<F, Imp>) {
      return function;
    } else {
      return Imp(MakeImp(internal::DraftImp<T>(std::move(function)), head_));
    }
  }
  bool AddImp(Selector selector, const Imp& imp, MethodFlags flags) const;
  Imp ReplaceImp(Selector selector, const Imp& imp) const;

  internal::ClassHead* head_ = nullptr;
};

struct Method {
  Class owner;
  Selector selector;
  Imp imp;
  MethodFlags flags = kNoFlags;
  std::vector<std::string> argument_names;
  std::string doc;

  const Signature& signature() const { return imp.signature(); }
};

// Swaps what two methods now run, in one step. Throws kMisuse if their signatures differ.
void ExchangeImps(const Method& a, const Method& b);

template <>
struct internal::ObjectTraits<Class> {
  static void Describe(Type& type) { type.name = "class"; }
  static Ref ToRef(Class cls) { return cls; }
  static bool FromRef(Class& cls, const Ref& ref) {
    cls = Class::From(ref);
    return cls || !ref;
  }
};

}  // namespace objwire
