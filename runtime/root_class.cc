// "Object": the methods that every ordinary class inherits. Class objects answer its instance
// methods too. None is exported.
#include <array>
#include <charconv>

#include "objwire/runtime/define.h"
#include "objwire/runtime/internal/dispatch.h"

namespace objwire {
namespace {

Class Isa(const Self& self) { return internal::VisibleClass(self.object()); }

std::string Describe(Self self) {
  if (Isa(self).is_metaclass()) return std::string(Isa(self).name());
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(),
                            reinterpret_cast<std::uintptr_t>(self.object()), 16)
                  .ptr;
  return "<" + std::string(Isa(self).name()) + ": 0x" + std::string(digits.data(), end) + ">";
}

bool Conforms(Self self, std::string_view protocol_name) {
  const Protocol protocol = Protocol::Find(protocol_name);
  for (Class cls = self.cls(); cls; cls = cls.superclass()) {
    if (cls.Adopts(protocol)) return true;
  }
  return false;
}

// The ivar that stands for `key` where no property does.
Ivar IvarForKey(const Self& self, std::string_view key) {
  for (const std::string& name : {"_" + std::string(key), std::string(key)}) {
    if (std::optional<Ivar> ivar = Isa(self).FindIvar(name)) return *std::move(ivar);
  }
  throw Error(Code::kNoSuchSelector,
              std::string(Isa(self).name()) + " has no property named " + Printable(key));
}

Value ValueForKey(Self self, std::string_view key) {
  if (const auto property = Isa(self).FindProperty(key))
    return self.Perform(property->getter(), {});
  const Ivar ivar = IvarForKey(self, key);
  return Box(*ivar.type, ivar.AddressIn(self, *ivar.type->layout.identity));
}

void SetValueForKey(Self self, const Value& value, std::string_view key) {
  if (const auto property = Isa(self).FindProperty(key)) {
    if (!property->setter()) {
      throw Error(Code::kNoSuchSelector, "the property " + property->name + " of " +
                                             std::string(Isa(self).name()) + " is read-only");
    }
    self.Perform(property->setter(), std::vector<Value>(1, value));
    return;
  }
  const Ivar ivar = IvarForKey(self, key);
  const internal::TypedStorage checked(*ivar.type);
  Unbox(value, *ivar.type, checked[0]);
  ivar.type->layout.move(ivar.AddressIn(self, *ivar.type->layout.identity), checked[0]);
}

template <class... Values>
Value PerformSelector(Self self, Selector selector, const Values&... arguments) {
  if (!selector) {
    self.Send<void, "doesNotRecognizeSelector:">(selector);
    ThrowUnrecognized(self.object(), selector);
  }
  return self.Perform(selector, std::vector<Value>{arguments...});
}

Class DefineObject() {
  const auto decline = [](Selector /*selector*/) { return false; };
  const Class root =
      DefineRoot("Object")
          .LocalClassMethod("initialize", [] {})
          .LocalClassMethod(
              "alloc",
              [](Self self) {
                return internal::Allocate(Class(static_cast<internal::ClassHead*>(self.object())));
              })
          .LocalClassMethod("new",
                            [](Self self) { return self.Send<Ref, "alloc">().Send<Ref, "init">(); })
          .LocalClassMethod("resolveInstanceMethod:", decline)
          .LocalClassMethod("resolveClassMethod:", decline)
          .LocalMethod("init", [](Self self) { return self.ref(); })
          .LocalMethod("dealloc", [] {})
          .LocalMethod("self", [](Self self) { return self.ref(); })
          .LocalMethod("class", [](Self self) { return self.cls(); })
          .LocalMethod("superclass", [](Self self) { return self.cls().superclass(); })
          .LocalMethod("description", &Describe)
          .LocalMethod("isKindOfClass:",
                       [](Self self, Class cls) { return Isa(self).IsSubclassOf(cls); })
          .LocalMethod("respondsToSelector:",
                       [](Self self, Selector selector) {
                         return Responds(*IsaOf(self.object()), selector);
                       })
          .LocalMethod("methodForSelector:",
                       [](Self self, Selector selector) {
                         return selector ? Isa(self).ImpFor(selector) : Imp();
                       })
          .LocalMethod("performSelector:", &PerformSelector<>)
          .LocalMethod("performSelector:withObject:", &PerformSelector<Value>)
          .LocalMethod("performSelector:withObject:withObject:", &PerformSelector<Value, Value>)
          .LocalMethod("conformsToProtocol:", &Conforms)
          .LocalMethod("valueForKey:", &ValueForKey)
          .LocalMethod("setValue:forKey:", &SetValueForKey)
          .LocalMethod("forwardingTargetForSelector:", [](Selector /*selector*/) { return Ref(); })
          .LocalMethod("forwardInvocation:",
                       [](Self self, Invocation& invocation) {
                         self.Send<void, "doesNotRecognizeSelector:">(invocation.selector());
                         ThrowUnrecognized(self.object(), invocation.selector());
                       })
          .LocalMethod("doesNotRecognizeSelector:", [](Self self, Selector selector) {
            ThrowUnrecognized(self.object(), selector);
          });
  const std::lock_guard lock(internal::TheRegistry().mutex);
  internal::TheRegistry().default_resolver =
      Search(*internal::DataOf(root)->partner, "resolveClassMethod:").imp;
  internal::root_init = Search(*internal::DataOf(root), "init").imp.data()->code.entry;
  return root;
}

}  // namespace

constinit std::atomic<internal::Entry> internal::root_init = nullptr;

Class Class::Root() {
  static const Class root = DefineObject();
  return root;
}

}  // namespace objwire
