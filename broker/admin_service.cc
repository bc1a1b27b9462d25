// The part of a broker's root that makes listings, which can take long.
#include "objwire/broker/service.h"
#include "objwire/client/calls/holders.h"

namespace objwire::broker {
namespace {

struct PeerStatus {
  std::string identity;
  std::string connection;
  std::uint64_t names = 0;  // These two are of all the peer's connections together.
  std::uint64_t watches = 0;
  std::uint64_t references = 0;  // Exports and imports.
  std::uint64_t unanswered_received = 0;
  std::uint64_t unanswered_sent = 0;
  std::uint64_t bytes = 0;
};
OBJWIRE_STRUCT(PeerStatus, identity, connection, names, watches, references, unanswered_received,
               unanswered_sent, bytes)

struct ClusterStatus {
  std::string etcd;  // "ok", "not used", or what is wrong.
  std::vector<MemberStatus> members;
};
OBJWIRE_STRUCT(ClusterStatus, etcd, members)

class AdminService : public Service {
 public:
  using Service::Service;

  void Names(Reply<std::vector<std::string>> reply) const {
    parts()->registry->List([done = Answering(std::move(reply)),
                             asker = CallersSession()](std::vector<std::string> names) {
      std::erase_if(names, [&asker](const std::string& name) {
        return asker != nullptr && !asker->rights().Allows(wire::Rights::LOOKUP, name);
      });
      done(std::move(names));
    });
  }

  std::vector<PeerStatus> Peers() const {
    std::vector<PeerStatus> peers;
    for (const auto& session : parts()->core->sessions().All()) {
      if (!session->open()) continue;
      const session::SessionStats stats = session->Stats();
      const auto account = session->account();
      peers.push_back({session->rights().identity(), session->name(),
                       account != nullptr ? account->count(access::Item::kNames) : 0,
                       account != nullptr ? account->count(access::Item::kWatches) : 0,
                       stats.exports + stats.imports, stats.unanswered_received,
                       stats.unanswered_sent, stats.held_bytes});
    }
    std::ranges::sort(peers, std::greater(), &PeerStatus::bytes);
    return peers;
  }

  std::vector<Holding> Holders() const {
    return calls::HoldersAt(parts()->core->context(), CallersSession().get());
  }

  ClusterStatus Cluster() const {
    const auto all = parts();
    if (!all->etcd_trouble) return {"not used"};
    const std::optional<Error> trouble = all->etcd_trouble();
    return {trouble ? trouble->message() : "ok", all->mesh->Status()};
  }
};

}  // namespace

ServiceClass DefineAdminService(calls::Permissions& permissions) {
  constexpr calls::Permission kAdminister = calls::Needs(wire::Rights::ADMINISTER);
  Builder<AdminService> service = Define<AdminService>("objwire.BrokerAdmin");
  // It lists only the names that the caller may look up.
  permissions.Declare(service, "names", calls::kAnyPeer, &AdminService::Names, kIdempotent);
  permissions.Declare(service, "holders", calls::kPublishersOnly, &AdminService::Holders,
                      kIdempotent);
  permissions.Declare(service, "peers", kAdminister, &AdminService::Peers, kIdempotent);
  permissions.Declare(service, "cluster", kAdminister, &AdminService::Cluster, kIdempotent);
  return Register(service);
}

}  // namespace objwire::broker
