#include "objwire/client/node/holders.h"

#include "objwire/client/calls/route.h"

namespace objwire::nodes {

std::vector<Holding> HoldersAt(const Core& core, const calls::Peer* owner) {
  std::vector<Holding> holdings;
  for (const auto& link : core.AllLinks()) {
    std::map<std::string, std::uint64_t> by_class;
    for (const Ref& held : link->Exports()) {
      const Ref object = calls::Underlying(held);
      const calls::Route* route = calls::RouteOf(object);
      if (route == nullptr ? owner == nullptr : owner != nullptr && route->peer() == owner)
        ++by_class[route == nullptr ? std::string(object.GetClass().name()) : ""];
    }
    const auto account = link->account();
    for (const auto& [class_name, objects] : by_class) {
      holdings.push_back({account != nullptr ? account->peer() : "broker at " + link->name(),
                          owner == nullptr ? "direct" : "relayed", class_name, objects});
    }
  }
  return holdings;
}

std::vector<Holding> AllHolders(Core& core) {
  std::vector<Holding> holdings = HoldersAt(core, nullptr);
  if (core.uplink() == nullptr) return holdings;
  const auto relayed = core.DirectoryIfConnected().TrySend<std::vector<Holding>, "holders">();
  if (relayed.ok()) holdings.insert(holdings.end(), relayed.value().begin(), relayed.value().end());
  return holdings;
}

}  // namespace objwire::nodes
