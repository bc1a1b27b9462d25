#include "objwire/client/calls/builtins.h"

#include <unordered_set>

#include "objwire/client/calls/admin.h"
#include "objwire/client/calls/arguments.h"
#include "objwire/client/calls/message.h"
#include "objwire/client/calls/permission.h"
#include "objwire/proto/signature.h"
#include "objwire/runtime/runtime.h"

namespace objwire::calls {
namespace {

bool Exports(const Ref& object, Selector selector) {
  return selector && (object.GetClass().FlagsOf(selector) & kExported) != 0;
}

void DescribeKey(wire::Description::Key& key, const std::string& name, const Type& type,
                 const std::string& doc) {
  key.set_name(name);
  *key.mutable_type() = proto::ToWire(Signature{&type});
  key.set_doc(doc);
}

void DescribeMethod(const Method& method, const wire::Signature& signature,
                    wire::Description& out) {
  wire::Description::Method entry;
  entry.set_selector(method.selector.name());
  *entry.mutable_signature() = signature;
  entry.mutable_argument_names()->Add(method.argument_names.begin(), method.argument_names.end());
  entry.set_idempotent((method.flags & kIdempotent) != 0);
  entry.set_doc(method.doc);
  wire::Description::Method& whole = *out.add_methods() = entry;
  const std::vector<Value>& defaults = method.signature().defaults;
  if (defaults.empty()) return;
  if (const auto encoded = Try([&] { return proto::EncodeAlone(defaults); }); encoded.ok())
    whole.set_defaults(encoded.value());
  // With colons, the shorter forms are methods of their own.
  for (std::size_t left = defaults.size(); left > 0 && !entry.selector().contains(':'); --left) {
    entry.mutable_signature()->mutable_arguments()->RemoveLast();
    if (!entry.argument_names().empty()) entry.mutable_argument_names()->RemoveLast();
    *out.add_methods() = entry;
  }
}

wire::Description Describe(Self self) {
  const Ref object = self;
  wire::Description out;
  out.set_doc(self.cls().doc());
  std::unordered_set<Selector> seen;
  for (Class cls = object.GetClass(); cls; cls = cls.superclass()) {
    if (cls.is_metaclass() == object.GetClass().is_metaclass())
      out.add_classes(std::string(cls.name()));
    for (const Protocol protocol : cls.Protocols()) out.add_protocols(std::string(protocol.name()));
    for (const Method& method : cls.Methods()) {
      if (!seen.insert(method.selector).second || !Exports(object, method.selector) ||
          IsBuiltin(method.selector.name()))
        continue;
      const Result<wire::Signature> signature =
          Try([&method] { return proto::ToWire(method.signature()); });
      if (!signature.ok()) continue;
      DescribeMethod(method, signature.value(), out);
    }
    for (const Property& property : cls.Properties()) {
      if (!Exports(object, property.getter())) continue;
      wire::Description::Key& key = *out.add_properties();
      DescribeKey(key, property.name, *property.type, property.doc);
      key.set_readonly(!Exports(object, property.setter()));
    }
    for (const Event& event : cls.Events())
      DescribeKey(*out.add_events(), event.name, *event.type, event.doc);
  }
  return out;
}

Value Get(Self self, std::string_view name) {
  const std::optional<Property> property = ExportedProperty(self, name);
  if (!property) throw NotExported(self, "property", name);
  Value value = self.Get(name);
  // A Value has lost the aliases of its members, so they are applied here.
  if (const Call* call = Call::Current(); call != nullptr && call->message().is_get())
    call->message().ResultFrom(*property->type).Rename(value);
  return value;
}

void Set(Self self, std::string_view name, const Value& value) {
  const std::optional<Property> property = ExportedProperty(self, name);
  if (!property || !Exports(self, property->setter()))
    throw NotExported(self, "writable property", name);
  self.Set(name, value);
}

bool ExportsNamed(Self self, std::string_view name) { return Exports(self, Selector::Find(name)); }

bool Conforms(Self self, std::string_view protocol) {
  return self.Send<bool, "conformsToProtocol:">(protocol);
}

void DeclareBuiltins() {
  using enum Permission::Subject;
  using wire::Rights;
  constexpr MethodFlags kQuery = kIdempotent | kThreadSafe;
  Permissions& all = Permissions::OfBuiltins();
  Builder<void> root = Extend(Class::Root());
  all.Declare(root, "objwire.ping", kAnyPeer, [] {}, kQuery);
  all.Declare(root, "objwire.self", kAnyPeer, [](Self self) { return self.ref(); }, kQuery);
  all.Declare(root, "objwire.describe", Needs(Rights::LOOKUP), &Describe, kQuery);
  all.Declare(root, "objwire.exports:", Needs(Rights::LOOKUP), &ExportsNamed, kQuery);
  all.Declare(root, "objwire.conforms:", Needs(Rights::LOOKUP), &Conforms, kQuery);
  all.Declare(root, "objwire.get:", Needs(Rights::CALL, kGetter), &Get, kIdempotent);
  all.Declare(root, "objwire.published:", Needs(Rights::CALL, kGetter), &Get, kIdempotent);
  all.Declare(root, "objwire.set:to:", Needs(Rights::CALL, kSetter), &Set);
  DeclareAdminBuiltins();
}

}  // namespace

std::optional<Property> ExportedProperty(const Ref& object, std::string_view name) {
  std::optional<Property> property = object.GetClass().FindProperty(name);
  return property && Exports(object, property->getter()) ? property : std::nullopt;
}

Error NotExported(const Ref& object, std::string_view what, std::string_view name) {
  return {Code::kNoSuchSelector, std::string(object.GetClass().name()) + " exports no " +
                                     std::string(what) + " named " + Printable(name)};
}

bool WatchesEvent(const Call& call, const Ref& object) {
  constexpr std::size_t kMostBytes = 1024;  // Far more than a key, a reference and a flag.
  if (!call.message().is_watch() || call.arguments().bytes.size() > kMostBytes) return false;
  const Result<std::string> key = Try([&call] { return KeyNamedBy(call); });
  return key.ok() && !object.GetClass().FindProperty(key.value());
}

void InstallBuiltins() { [[maybe_unused]] static const bool declared = (DeclareBuiltins(), true); }

}  // namespace objwire::calls
