#include "objwire/client/node/finder.h"

#include "objwire/client/calls/named_route.h"
#include "objwire/client/node/awaited.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {

Ref Finder::Resolve(const std::string& name) {
  calls::NodeContext& node = core_.context();
  const Clock::time_point deadline = node.Deadline();
  core_.Directory();  // Connects within the deadline. The search keeps to it by its own calls.
  const calls::Yield yield;
  const auto search = [&](auto done) {
    core_.resolver()->Resolve(name, deadline, std::move(done));
  };
  return AwaitRef(node, std::nullopt, search).value().value();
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
  Ref proxy =
      calls::NamedRoute::Make(core_.context(), name, core_.resolver(), std::move(target).value());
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
    broker_ = calls::NamedRoute::Make(core_.context(), Resolver::kBroker, core_.resolver(),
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
