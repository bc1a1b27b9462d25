#include "objwire/broker/root.h"

#include "objwire/client/calls/holders.h"
#include "objwire/client/calls/send.h"

namespace objwire::broker {
namespace {

using calls::RightsOfCaller;
using std::string;
using wire::Rights;

struct PeerStatus {
  string identity;
  string connection;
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
  string etcd;  // "ok", "not used", or what is wrong.
  std::vector<MemberStatus> members;
};
OBJWIRE_STRUCT(ClusterStatus, etcd, members)

// Null for the broker's own process.
Directory::SessionPtr CallersSession() {
  calls::Connection* const origin = calls::Call::Current()->origin();
  if (origin == nullptr) return nullptr;
  return std::static_pointer_cast<session::Session>(origin->shared_from_this());
}

// Whether the two can have a direct connection.
bool CanMeet(const session::Session* a, const session::Session* b) {
  const auto takes_sockets = [](const session::Session* client) {
    return client != nullptr && client->role() == calls::PeerRole::kClient &&
           client->peer().takes_sockets;
  };
  return a != b && takes_sockets(a) && takes_sockets(b);
}

template <class T>
std::function<void(const Result<T>&)> Answering(Reply<T> reply) {
  return [shared = std::make_shared<Reply<T>>(std::move(reply))](const Result<T>& result) {
    if (!result.ok()) return shared->Fail(result.error());
    if constexpr (std::is_void_v<T>) {
      shared->Send();
    } else {
      shared->Send(result.value());
    }
  };
}

// `body` gets the function that answers, and may throw instead of calling it.
template <class T, class Body>
void Answer(Reply<T> reply, Body body) {
  const auto done = Answering(std::move(reply));
  if (const Result<void> started = Try([&] { body(done); }); !started.ok()) done(started.error());
}

class Root {
 public:
  explicit Root(std::weak_ptr<Parts> parts) : parts_(std::move(parts)) {}

  void Lookup(const string& name, Reply<nodes::LookupResult> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckName(name);
      const auto all = parts();
      all->directory->Lookup(name, [done, name, asker = CallersSession(),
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

  void Await(const string& name, Reply<void> reply, const std::stop_token& stop) const {
    if (const Result<void> checked = Try([&] { nodes::CheckName(name); }); !checked.ok())
      return reply.Fail(checked.error());
    parts()->directory->Await(name, std::move(reply), stop);
  }

  void Names(Reply<std::vector<string>> reply) const {
    parts()->registry->List(
        [done = Answering(std::move(reply)), asker = CallersSession()](std::vector<string> names) {
          std::erase_if(names, [&asker](const string& name) {
            return asker != nullptr && !asker->rights().Allows(Rights::LOOKUP, name);
          });
          done(std::move(names));
        });
  }

  void Publish(const string& name, const Ref& object, bool replica, std::uint64_t secret,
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

  void Withdraw(const string& name, const Ref& object, Reply<void> reply) const {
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
    const access::Rights& askers = RightsOfCaller();
    if (askers.Allows(Rights::ADMINISTER, access::kBrokerName))
      return session->rights().description();
    if (!CanMeet(CallersSession().get(), session.get()))
      throw Error(Code::kDenied, "only a node that can talk to it directly may ask for its rights");
    return session->rights().ShownTo(askers);
  }

  void Emit(const string& topic, Value value) const {
    nodes::CheckTopic(topic);
    parts()->topics->Emit(topic, std::move(value), CallersSession().get());
  }

  template <Topics::Subscriber kSubscriber>
  void Subscribe(const string& pattern, const Ref& sink, bool resumed, Reply<Ref> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckTopicPattern(pattern);
      parts()->topics->Subscribe(pattern, sink, resumed, kSubscriber, done);
    });
  }

  void Link(std::uint64_t broker, const string& secret) const {
    parts()->mesh->Accept(broker, secret, CallersSession());
  }

  Ref Resolve(const string& name) const { return parts()->directory->Resolve(name); }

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

 private:
  std::shared_ptr<Parts> parts() const {
    if (auto alive = parts_.lock()) return alive;
    throw Error(Code::kGone, "the broker has stopped");
  }

  const std::weak_ptr<Parts> parts_;
};

calls::Permissions DefineRootClass() {
  using calls::kAnyPeer;
  using calls::kBrokersOnly;
  using enum Topics::Subscriber;
  constexpr auto kNamed = calls::Permission::Subject::kFirstArgument;
  constexpr calls::Permission kAdminister = calls::Needs(Rights::ADMINISTER);
  calls::Permissions all;
  Builder<Root> root = Define<Root>("objwire.Broker");
  all.Declare(root, "lookup:", Needs(Rights::LOOKUP, kNamed), &Root::Lookup, kIdempotent);
  all.Declare(root, "await:", Needs(Rights::LOOKUP, kNamed), &Root::Await, kIdempotent);
  all.Declare(root, "publish:object:replica:claim:", Needs(Rights::PUBLISH, kNamed), &Root::Publish,
              kIdempotent);
  all.Declare(root, "emit:value:", Needs(Rights::PUBLISH, kNamed), &Root::Emit);
  all.Declare(root, "watchTopic:sink:resumed:", Needs(Rights::WATCH, kNamed),
              &Root::Subscribe<kClient>, kIdempotent);
  all.Declare(root, "holders", calls::kPublishersOnly, &Root::Holders, kIdempotent);
  all.Declare(root, "peers", kAdminister, &Root::Peers, kIdempotent);
  all.Declare(root, "cluster", kAdminister, &Root::Cluster, kIdempotent);
  all.Declare(root, "watchTopicHere:sink:resumed:", kBrokersOnly, &Root::Subscribe<kBroker>,
              kIdempotent);
  all.Declare(root, "resolve:", kBrokersOnly, &Root::Resolve, kIdempotent);
  // Each of these gives a peer only what is its own, or what its rights or a secret allow.
  all.Declare(root, "names", kAnyPeer, &Root::Names, kIdempotent);
  all.Declare(root, "withdraw:object:", kAnyPeer, &Root::Withdraw, kIdempotent);
  all.Declare(root, "introduce:", kAnyPeer, &Root::Introduce);
  all.Declare(root, "rightsOf:", kAnyPeer, &Root::RightsOf, kIdempotent);
  all.Declare(root, "link:secret:", kAnyPeer, &Root::Link);
  return all;
}

}  // namespace

const calls::Permissions& RootPermissions() {
  static const auto& permissions = *new calls::Permissions(DefineRootClass());
  return permissions;
}

Ref MakeRoot(const std::weak_ptr<Parts>& parts) {
  RootPermissions();
  return New<Root>(parts);
}

}  // namespace objwire::broker
