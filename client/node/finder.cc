#include "objwire/client/node/finder.h"

#include "objwire/client/calls/named_route.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {
Ref Finder::Resolve(const std::string& name) {
  const Ref directory = core_.Directory();
  const Result<LookupResult> found = directory.TrySend<LookupResult, "lookup:">(name);
  if (!found.ok())
    throw found.error().code() == Code::kNoSuchName ? NoSuchName(name)
                                                    : Error(found.error()).With(Ran::kNo);
  const LookupResult& result = found.value();
  if (!result.target) throw NoSuchName(name);
  if (!result.direct) return result.target;

  std::shared_ptr<session::Session> session = core_.neighbours().Find(result.owner);
  if (session == nullptr && directory.TrySend<void, "introduce:">(result.owner).ok())
    session = core_.neighbours().Find(result.owner);
  if (session == nullptr) return result.target;
  const Result<LookupResult> own = session->RootProxy().TrySend<LookupResult, "lookup:">(name);
  return own.ok() && own.value().target ? own.value().target : result.target;
}

Ref Finder::Lookup(std::string_view name_view) {
  CheckName(name_view);
  const std::string name(name_view);
  Result<Ref> target = Try([&] { return Resolve(name); });
  if (target.ok() && calls::RouteOf(target.value()) == nullptr) return target.value();

  io::Lock lock(mutex_);
  const auto known = proxies_.find(name);
  if (Ref proxy = known != proxies_.end() ? known->second.Lock() : nullptr) {
    lock.Unlock();
    // A direct route outlives the broker.
    const bool serves = !target.ok() && target.error().code() == Code::kUnreachable &&
                        !calls::IsGone(calls::Nearest(proxy));
    if (!serves) proxy.If<calls::NamedRoute>()->Offer(std::move(target).value());
    return proxy;
  }
  const auto resolve = [weak = core_.weak_from_this(), name] {
    return Core::Alive(weak)->finder().Resolve(name);
  };
  Ref proxy = calls::NamedRoute::Make(core_.context(), name, resolve, std::move(target).value());
  if (proxies_.size() >= prune_at_) {
    std::erase_if(proxies_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * proxies_.size() + 64;
  }
  proxies_[name] = proxy;
  return proxy;
}

Ref Finder::WaitFor(std::string_view name) {
  CheckName(name);
  Ref found;
  UntilBrokerAnswers(
      core_.context(),
      [&] {
        const Result<void> awaited = core_.Directory().TrySend<void, "await:">(name);
        if (!awaited.ok() && awaited.error().code() == Code::kDeadline) throw NoSuchName(name);
        awaited.value();
        found = Lookup(name);
      },
      Code::kUnreachable);
  return found;
}

Ref Finder::BrokerRoot() {
  const io::Lock lock(mutex_);
  if (!broker_) {
    if (!core_.has_broker())
      throw Error(Code::kMisuse, "that needs a broker, and this node only listens");
    broker_ = calls::NamedRoute::Make(
        core_.context(), "the broker",
        [weak = core_.weak_from_this()] { return Core::Alive(weak)->Directory(); },
        core_.DirectoryIfConnected());
  }
  return broker_;
}

void Finder::Clear() {
  Ref broker;
  const io::Lock lock(mutex_);
  broker = std::move(broker_);
}

}  // namespace objwire::nodes
