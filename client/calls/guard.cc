#include "objwire/client/calls/guard.h"

namespace objwire::calls {
namespace {

using wire::Rights;

// Reading the property `gain` counts as the selector gain, and writing it as setGain:.
std::string AccessorOf(const Call& call, bool setter) {
  const proto::Types types = call.message().signature().arguments;
  if (types.empty()) throw Error(Code::kBadArguments, "the property is not named");
  auto name = proto::DecodeDynamic(call.arguments.bytes.view(), call.arguments.references,
                                   types.first(1))[0]
                  .As<std::string>();
  if (!setter || name.empty()) return name;
  if (name[0] >= 'a' && name[0] <= 'z') name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return "set" + name + ":";
}

}  // namespace

Ref Guard::Wrap(Context& context, const std::string& name, Ref object, Side side) {
  if (const Guard* guard = object.If<Guard>()) {
    if (guard->side_ == Side::kOwners) return object;
    object = guard->target_;
  }
  if (!object) return nullptr;
  GuardTable& table = context.guards();
  std::unique_lock lock(table.mutex);
  Weak& known = table.guards[{object.object(), side, name}];
  Ref made = known.Lock();
  if (made) {
    lock.unlock();
    Drop(std::move(object));
    return made;
  }
  known = made = MakeProxy<Guard>("GuardProxy", context, name, object, side);
  lock.unlock();
  if (Route* route = RouteOf(object)) {
    made.If<Guard>()->target_gone_ = route->WhenGone([weak = Weak(made)] {
      if (const Ref guard = weak.Lock()) RouteOf(guard)->MarkGone();
    });
  }
  return made;
}

Ref Guard::WrapResult(Ref object) const { return Wrap(*context_, name_, std::move(object), side_); }

Ref Guard::Home(const Ref& ref) {
  const Guard* guard = ref.If<Guard>();
  return guard != nullptr && RouteOf(guard->target_) == nullptr && !guard->gone() ? guard->target_
                                                                                  : ref;
}

void Guard::Revoke(Context& context, const Ref& object) {
  std::vector<Ref> guards;
  {
    GuardTable& table = context.guards();
    const std::lock_guard lock(table.mutex);
    for (auto next = table.guards.lower_bound({object.object(), Side::kOwners, ""});
         next != table.guards.end() && std::get<0>(next->first) == object.object();
         next = table.guards.erase(next)) {
      if (Ref guard = next->second.Lock()) guards.push_back(std::move(guard));
    }
  }
  for (const Ref& guard : guards) RouteOf(guard)->MarkGone();
}

Guard::~Guard() {
  if (!context_->forked()) {
    GuardTable& table = context_->guards();
    const std::lock_guard lock(table.mutex);
    const auto entry = table.guards.find({target_.object(), side_, name_});
    if (entry != table.guards.end() && entry->second.expired()) table.guards.erase(entry);
  }
  Drop(std::move(target_));
}

std::size_t Guard::Load() const {
  const Route* route = RouteOf(target_);
  return route != nullptr ? route->Load() : 0;
}

void Guard::Check(Call& call) const {
  if (call.origin == nullptr) return;
  access::RightsPtr relayed;
  if (!call.relayed_for.empty()) {
    if (!context_->rights_of)
      throw Error(Code::kDenied, "this reference was granted for a direct connection alone");
    relayed = context_->rights_of(call.relayed_for);
  }
  const access::Rights& rights = relayed != nullptr ? *relayed : call.origin->rights();
  if (call.explain != 0 && !rights.Allows(Rights::ADMINISTER, name_)) call.explain = wire::EXPLAIN;
  const std::string& selector = call.message().name();
  if (!selector.starts_with("objwire.")) return rights.Require(Rights::CALL, name_, selector);

  if (selector == "objwire.ping") return;
  if (selector == "objwire.get:" || selector == "objwire.set:to:")
    return rights.Require(Rights::CALL, name_, AccessorOf(call, selector != "objwire.get:"));
  if (selector == "objwire.watch:sink:resumed:") return rights.Require(Rights::WATCH, name_);
  const bool describes = selector == "objwire.describe" || selector == "objwire.exports:" ||
                         selector == "objwire.conforms:";
  rights.Require(describes ? Rights::LOOKUP : Rights::ADMINISTER, name_);
}

bool Guard::Start(CallPtr call, Room room) {
  const bool checks = side_ == Side::kOwners;
  if (const Result<void> allowed = checks ? Try([&] { Check(*call); }) : Result<void>();
      !allowed.ok()) {
    call->Reject(allowed.error());
    return true;
  }
  if (gone() && RouteOf(target_) == nullptr) {
    call->Reject(ObjectGone("it was withdrawn"));
    return true;
  }
  for (Ref& argument : call->arguments.references)
    argument = Wrap(*context_, name_, std::move(argument), checks ? Side::kCallers : Side::kOwners);
  if (checks || !call->guard) call->guard = self();
  return Dispatch(target_, std::move(call), room);
}

}  // namespace objwire::calls
