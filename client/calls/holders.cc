#include "objwire/client/calls/holders.h"

#include "objwire/client/calls/route.h"

namespace objwire::calls {

std::vector<Holding> HoldersAt(NodeContext& node, const Connection* owner) {
  std::vector<Holding> holdings;
  for (const auto& holder : node.connections().All()) {
    std::map<std::string, std::uint64_t> by_class;
    for (const Ref& held : holder->Exports()) {
      const Ref object = Underlying(held);
      const Route* route = RouteOf(object);
      if (route == nullptr ? owner == nullptr : owner != nullptr && route->connection() == owner)
        ++by_class[route == nullptr ? std::string(object.GetClass().name()) : ""];
    }
    const auto account = holder->account();
    for (const auto& [class_name, objects] : by_class) {
      holdings.push_back({account != nullptr ? account->peer() : "broker at " + holder->name(),
                          owner == nullptr ? "direct" : "relayed", class_name, objects});
    }
  }
  return holdings;
}

std::vector<Holding> AllHolders(NodeContext& node) {
  std::vector<Holding> holdings = HoldersAt(node, nullptr);
  if (node.membrane().is_broker()) return holdings;
  for (const auto& connection : node.connections().All()) {
    if (connection->role() != PeerRole::kBroker) continue;
    const auto relayed = connection->RootProxy().TrySend<std::vector<Holding>, "holders">();
    if (relayed.ok())
      holdings.insert(holdings.end(), relayed.value().begin(), relayed.value().end());
  }
  return holdings;
}

}  // namespace objwire::calls
