// The part of a broker's root that publishes and finds names, and introduces their owners.
#include "objwire/broker/directory/search.h"
#include "objwire/broker/service.h"
#include "objwire/client/calls/send.h"

namespace objwire::broker {
namespace {

// Whether the two can have a direct connection.
bool CanMeet(const session::Session* a, const session::Session* b) {
  const auto takes_sockets = [](const session::Session* client) {
    return client != nullptr && client->role() == calls::PeerRole::kClient &&
           client->peer().takes_sockets;
  };
  return a != b && takes_sockets(a) && takes_sockets(b);
}

class NameService : public Service {
 public:
  using Service::Service;

  void Lookup(const std::string& name, Reply<nodes::LookupResult> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckName(name);
      const auto all = parts();
      Search::Start(
          {all->core->context().shared_from_this(), all->directory, all->registry, all->mesh}, name,
          [done, name, asker = CallersSession(),
           core = all->core](const Result<Directory::Found>& result) {
            if (!result.ok()) return done(result.error());
            const auto& [object, owner] = result.value();
            done(nodes::LookupResult{
                asker != nullptr ? core->context().membrane().Grant(asker->rights(), name, object)
                                 : object,
                owner != nullptr ? owner->peer().node : 0, CanMeet(asker.get(), owner.get())});
          });
    });
  }

  void Await(const std::string& name, Reply<void> reply, const std::stop_token& stop) const {
    if (const Result<void> checked = Try([&] { nodes::CheckName(name); }); !checked.ok())
      return reply.Fail(checked.error());
    parts()->directory->Await(name, std::move(reply), stop);
  }

  void Publish(const std::string& name, const Ref& object, bool replica, std::uint64_t secret,
               Reply<void> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckName(name);
      // Only a digest goes into the registry, so whoever reads etcd cannot take the node's names.
      const std::uint64_t node = NodeOf(secret) != 0 ? NodeOf(secret) : io::RandomSecret();
      const std::uint64_t claim = MakeClaim(access::NumberFrom(std::to_string(node)), secret);
      parts()->directory->Publish(name, object, replica, claim, CallersSession(),
                                  calls::Call::Current()->Payer()->Take(access::Item::kNames),
                                  done);
    });
  }

  void Withdraw(const std::string& name, const Ref& object, Reply<void> reply) const {
    parts()->directory->Withdraw(name, object, CallersSession().get(), Answering(std::move(reply)));
  }

  void Introduce(std::uint64_t node) const {
    const auto asker = CallersSession();
    const auto owner = parts()->core->acceptor().Find(node);
    if (!CanMeet(asker.get(), owner.get()) || !asker->usable())
      throw Error(Code::kUnreachable, "that node cannot be reached directly");
    // Until both have read their sockets, those are the broker's to hold.
    const auto charge =
        std::make_shared<Handle>(asker->account()->Take(access::Item::kIntroductions));
    const auto introduce = [&charge](session::Session& to, const session::Session& other,
                                     io::Descriptor socket, bool speaks_first) {
      wire::Introduce introduction;
      introduction.set_node(other.peer().node);
      introduction.set_speaks_first(speaks_first);
      *introduction.mutable_rights() = other.rights().ShownTo(to.rights());
      introduction.set_peer(other.account()->peer());
      to.Introduce(introduction, std::move(socket));
      calls::Ask<void, "objwire.ping">(to.node(), to.RootProxy(), Timeout::kLongest,
                                       [charge](const Result<void>& /*read*/) {});
    };
    auto [for_owner, for_asker] = asker->scheduler().network().SocketPair();
    introduce(*owner, *asker, std::move(for_owner), false);
    introduce(*asker, *owner, std::move(for_asker), true);
  }

  wire::Rights RightsOf(std::uint64_t node) const {
    const auto session = parts()->core->acceptor().Find(node);
    if (session == nullptr) throw Error(Code::kUnreachable, "that node is not connected");
    const access::Rights& askers = calls::RightsOfCaller();
    if (askers.Allows(wire::Rights::ADMINISTER, access::kBrokerName))
      return session->rights().description();
    if (!CanMeet(CallersSession().get(), session.get()))
      throw Error(Code::kDenied, "only a node that can talk to it directly may ask for its rights");
    return session->rights().ShownTo(askers);
  }

  void Link(std::uint64_t broker, const std::string& secret) const {
    parts()->mesh->Accept(broker, secret, CallersSession());
  }

  Ref Resolve(const std::string& name) const { return parts()->directory->Resolve(name); }
};

}  // namespace

ServiceClass DefineNameService(calls::Permissions& permissions) {
  using calls::kAnyPeer;
  constexpr auto kNamed = calls::Permission::Subject::kFirstArgument;
  Builder<NameService> service = Define<NameService>("objwire.BrokerNames");
  permissions.Declare(service, "lookup:", Needs(wire::Rights::LOOKUP, kNamed), &NameService::Lookup,
                      kIdempotent);
  permissions.Declare(service, "await:", Needs(wire::Rights::LOOKUP, kNamed), &NameService::Await,
                      kIdempotent);
  permissions.Declare(service,
                      "publish:object:replica:claim:", Needs(wire::Rights::PUBLISH, kNamed),
                      &NameService::Publish, kIdempotent);
  permissions.Declare(service, "resolve:", calls::kBrokersOnly, &NameService::Resolve, kIdempotent);
  // Each of these gives a peer only what is its own, or what its rights or a secret allow.
  permissions.Declare(service, "withdraw:object:", kAnyPeer, &NameService::Withdraw, kIdempotent);
  permissions.Declare(service, "introduce:", kAnyPeer, &NameService::Introduce);
  permissions.Declare(service, "rightsOf:", kAnyPeer, &NameService::RightsOf, kIdempotent);
  permissions.Declare(service, "link:secret:", kAnyPeer, &NameService::Link);
  return Register(service);
}

}  // namespace objwire::broker
