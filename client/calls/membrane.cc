#include "objwire/client/calls/membrane.h"

#include "objwire/client/access/gate.h"
#include "objwire/client/calls/arguments.h"
#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/promise_route.h"
#include "objwire/proto/frame.h"

namespace objwire::calls {
namespace {

using Subject = Permission::Subject;
using Who = Permission::Who;

// Reading the property `gain` counts as the selector gain, and writing it as setGain:.
std::string AccessorOf(const Call& call, Subject subject) {
  std::string name = KeyNamedBy(call);
  if (subject == Subject::kGetter || name.empty()) return name;
  if (name[0] >= 'a' && name[0] <= 'z') name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return "set" + name + ":";
}

// `name` is what the permission's subject stands for. Throws kDenied.
void Require(const Permission& permission, const Call& call, const access::Rights& rights,
             std::string_view name) {
  const auto only = [&call](const char* who) {
    return Error(Code::kDenied, who + (" may send " + Printable(call.message().name())));
  };
  switch (permission.who) {
    case Who::kNobody:
      throw only("no peer");
    case Who::kAnyPeer:
      return;
    case Who::kBrokers:
      if (call.origin()->role() != PeerRole::kBroker) throw only("only a broker");
      return;
    case Who::kPublishers:
      if (!rights.AllowsAny(wire::Rights::PUBLISH)) throw only("only a peer that may publish");
      return;
    case Who::kGrantees: {
      const bool of_property =
          permission.subject == Subject::kGetter || permission.subject == Subject::kSetter;
      return rights.Require(permission.action, name,
                            of_property ? AccessorOf(call, permission.subject) : "");
    }
  }
}

// A promise that has been kept is its result.
Ref ThroughPromises(Ref ref) {
  for (std::uint32_t steps = 0; steps < proto::kMaxDepth; ++steps) {
    const PromiseRoute* promise = ref.If<PromiseRoute>();
    Ref result = promise != nullptr ? promise->Current() : nullptr;
    if (!result) break;
    ref = std::move(result);
  }
  return ref;
}

}  // namespace

// The route of a guard. Thread-safe, as it never changes.
class Membrane::Guard final : public Route {
 public:
  Guard(NodeContext& node, std::string name, Ref target, Side side)
      : node_(node.shared_from_this()),
        name_(std::move(name)),
        target_(std::move(target)),
        side_(side) {}
  ~Guard() override {
    if (!node_->forked()) node_->membrane().Forget({target_.object(), side_, name_});
    Drop(std::move(target_));
  }

  // Once, straight after construction.
  void GoWithTarget() {
    if (Route* route = RouteOf(target_)) {
      target_gone_ = route->WhenGone([weak = Weak(self())] {
        if (const Ref guard = weak.Lock()) RouteOf(guard)->MarkGone();
      });
    }
  }

  bool Start(CallPtr call, WhenFull when_full) override {
    Membrane& membrane = node_->membrane();
    const bool judges = side_ == Side::kOwners;
    const Result<void> allowed = Try([&] {
      if (judges) membrane.Judge(*call, name_);
      // A proxy that has gone refuses its calls itself, in their order.
      if (gone() && RouteOf(target_) == nullptr) throw ObjectGone("it was withdrawn");
    });
    if (!allowed.ok()) {
      call->Reject(allowed.error());
      return true;
    }
    for (Ref& argument : call->arguments().references)
      argument = membrane.Wrap(name_, std::move(argument), judges ? Side::kCallers : Side::kOwners);
    Passage& passage = call->passage();
    if (judges || !passage.guard) passage.guard = self();
    passage.checked = passage.checked || judges;
    return Dispatch(target_, std::move(call), when_full);
  }

  NodeContext& node() const override { return *node_; }
  std::string Name() const override { return name_; }
  Ref Guarded() const override { return target_; }
  std::size_t Load() const override {
    const Route* route = RouteOf(target_);
    return route != nullptr ? route->Load() : 0;
  }
  Side side() const { return side_; }

 private:
  const std::shared_ptr<NodeContext> node_;
  const std::string name_;
  Ref target_;
  const Side side_;
  Handle target_gone_;
};

void Membrane::SetRoot(const Ref& root, const Permissions& permissions) {
  root_ = root.object();
  root_permissions_ = &permissions;
}

void Membrane::SetGate(std::shared_ptr<const access::Gate> gate) {
  const io::Lock lock(mutex_);
  gate_.swap(gate);
}

Ref Membrane::Grant(const access::Rights& rights, const std::string& name, Ref object) {
  return rights.restricted() ? Wrap(name, std::move(object), Side::kOwners) : std::move(object);
}

Ref Membrane::Wrap(const std::string& name, Ref object, Side side) {
  if (const Guard* guard = object.If<Guard>()) {
    if (guard->side() == Side::kOwners) return object;
    object = guard->Guarded();
  }
  if (!object) return nullptr;
  io::Lock lock(mutex_);
  Weak& known = guards_[{object.object(), side, name}];
  Ref guard = known.Lock();
  const bool is_new = !guard;
  if (is_new) known = guard = Route::MakeProxy<Guard>("GuardProxy", node_, name, object, side);
  lock.Unlock();
  if (is_new) guard.If<Guard>()->GoWithTarget();
  Drop(std::move(object));
  return guard;
}

void Membrane::Forget(const Key& key) {
  const io::Lock lock(mutex_);
  const auto entry = guards_.find(key);
  if (entry != guards_.end() && entry->second.expired()) guards_.erase(entry);
}

void Membrane::Revoke(const Ref& object) {
  std::vector<Ref> guards;
  {
    const io::Lock lock(mutex_);
    auto next = guards_.lower_bound({object.object(), Side::kOwners, ""});
    for (; next != guards_.end() && std::get<0>(next->first) == object.object();
         next = guards_.erase(next)) {
      if (Ref guard = next->second.Lock()) guards.push_back(std::move(guard));
    }
  }
  for (const Ref& guard : guards) RouteOf(guard)->MarkGone();
}

bool Membrane::IsBetweenBrokers(const Connection& connection) const {
  return is_broker_ && connection.role() == PeerRole::kBroker;
}

std::vector<Ref> Membrane::Leaving(std::span<const Ref> references, const Connection& to) const {
  std::vector<Ref> leaving;
  leaving.reserve(references.size());
  for (const Ref& reference : references) {
    Ref nearest = Nearest(reference);
    Ref underlying = Underlying(nearest);
    const Route* route = RouteOf(underlying);
    const bool goes_home = route != nullptr && route->connection() == &to;
    if (goes_home && !IsBetweenBrokers(to)) {
      // A guard comes off only on the way to the owner itself.
      leaving.push_back(std::move(underlying));
    } else if (goes_home || route == nullptr) {
      leaving.push_back(std::move(nearest));
    } else {
      // A name's proxy travels as itself, and so goes on following the name.
      leaving.push_back(ThroughPromises(reference));
    }
  }
  return leaving;
}

std::optional<std::pair<wire::Guarded, Ref>> Membrane::SplitGuard(const Ref& leaving,
                                                                  const Connection& to) const {
  const Guard* guard = IsBetweenBrokers(to) ? leaving.If<Guard>() : nullptr;
  if (guard == nullptr) return std::nullopt;
  wire::Guarded frame;
  frame.set_name(guard->Name());
  frame.set_callback(guard->side() == Side::kCallers);
  return std::pair(std::move(frame), guard->Guarded());
}

void Membrane::Entering(std::span<Ref> references, std::span<const wire::Guarded> guards) {
  for (const wire::Guarded& guard : guards) {
    if (guard.index() >= references.size()) continue;
    Ref& reference = references[guard.index()];
    reference =
        Wrap(guard.name(), std::move(reference), guard.callback() ? Side::kCallers : Side::kOwners);
  }
}

bool Membrane::IsPlain(const Ref& ref) {
  const Route* route = RouteOf(ref);
  return route == nullptr || route->connection() != nullptr;
}

Ref Membrane::Unwrap(Ref ref) {
  if (IsPlain(ref)) return ref;
  ref = ThroughPromises(std::move(ref));
  const Guard* guard = ref.If<Guard>();
  if (guard == nullptr || guard->gone()) return ref;
  Ref object = ThroughPromises(guard->Guarded());
  return RouteOf(object) == nullptr ? object : ref;
}

Ref Membrane::GuardResult(const Passage& passage, Ref object) {
  const Guard& guard = *passage.guard.If<Guard>();
  return guard.node().membrane().Wrap(guard.Name(), std::move(object), guard.side());
}

bool Membrane::Judges(const Ref& ref) {
  const Guard* guard = ref.If<Guard>();
  return guard != nullptr && guard->side() == Side::kOwners;
}

void Membrane::Judge(Call& call, const std::string& name) {
  if (call.origin() == nullptr) return;
  access::RightsPtr of_relayed_caller;
  if (call.relayed()) {
    if (!is_broker_)
      throw Error(Code::kDenied, "this reference was granted for a direct connection alone");
    io::Lock lock(mutex_);
    const std::shared_ptr<const access::Gate> gate = gate_;
    lock.Unlock();
    of_relayed_caller = gate->RightsOf(std::string(call.context().caller.value()));
  }
  const access::Rights& rights = call.relayed() ? *of_relayed_caller : call.origin()->rights();
  if (!rights.restricted()) return;
  if (call.explain() != Explain::kNothing && !rights.Allows(wire::Rights::ADMINISTER, name))
    call.set_explain(Explain::kTiming);
  const std::string& selector = call.message().name();
  call.message().is_builtin() ? Require(Permissions::OfBuiltins().Of(selector), call, rights, name)
                              : rights.Require(wire::Rights::CALL, name, selector);
}

Result<void> Membrane::CheckBuiltin(Call& call, const Ref& target) {
  // A promise passes the call on to its result, where it comes here again.
  if (call.origin() == nullptr || !call.origin()->rights().restricted() || call.passage().checked ||
      Judges(target) || target.If<PromiseRoute>() != nullptr) {
    return {};
  }
  // An object with no guard was given away, so its holder may call, read and watch it. But it has
  // no name that could be administered, and administering it would reach its whole node.
  const Permission permission = Permissions::OfBuiltins().Of(call.message().name());
  if (permission.who == Who::kGrantees && permission.action != wire::Rights::ADMINISTER) return {};
  return Try([&] { Require(permission, call, call.origin()->rights(), access::kBrokerName); });
}

void Membrane::CheckCallToRoot(const Call& call, const Signature& declared,
                               void* const* arguments) const {
  // A root answers by the rights of the connection, which are not those of a relayed caller.
  if (call.relayed()) throw Error(Code::kDenied, "a node's root object cannot be handed on");
  if (call.origin() == nullptr || call.message().is_builtin()) return;
  const Permission permission = root_permissions_->Of(call.message().name());
  std::string unused;
  Require(permission, call, call.origin()->rights(),
          permission.subject == Subject::kFirstArgument
              ? declared.arguments.at(0)->layout.get_text(arguments[0], unused)
              : access::kBrokerName);
}

}  // namespace objwire::calls
