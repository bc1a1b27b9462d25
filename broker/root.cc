#include "objwire/broker/root.h"

#include "objwire/client/calls/ask.h"
#include "objwire/client/calls/guard.h"
#include "objwire/client/node/holders.h"

namespace objwire::broker {
namespace {

using calls::RightsOfCaller;
using std::string;
using wire::Rights;

// The name that stands for the broker itself in a policy.
constexpr const char* kOwnName = "objwire.broker";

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
Directory::LinkPtr CallersLink() {
  return std::static_pointer_cast<session::Link>(calls::Call::Current()->origin);
}

void RequireBroker() {
  if (const auto link = CallersLink(); link == nullptr || !link->trusted())
    throw Error(Code::kDenied, "only another broker of the cluster may send that");
}

void Require(access::Action action, const string& name) {
  nodes::CheckName(name);
  RightsOfCaller().Require(action, name);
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
      Require(Rights::LOOKUP, name);
      const auto all = parts();
      all->directory->Lookup(
          name, [done, name, asker = CallersLink(), restricted = RightsOfCaller().restricted(),
                 core = all->core](const Result<Directory::Found>& result) {
            if (!result.ok()) return done(result.error());
            const auto& [object, owner] = result.value();
            done(nodes::LookupResult{
                restricted ? calls::Guard::Wrap(core->context(), name, object) : object,
                owner != nullptr ? owner->peer_node() : 0,
                owner != nullptr && asker != nullptr && owner != asker &&
                    owner->peer_takes_sockets() && asker->peer_takes_sockets()});
          });
    });
  }

  void Await(const string& name, Reply<void> reply, const std::stop_token& stop) const {
    if (const Result<void> allowed = Try([&] { Require(Rights::LOOKUP, name); }); !allowed.ok())
      return reply.Fail(allowed.error());
    parts()->directory->Await(name, std::move(reply), stop);
  }

  void Names(Reply<std::vector<string>> reply) const {
    parts()->registry->List(
        [done = Answering(std::move(reply)), asker = CallersLink()](std::vector<string> names) {
          std::erase_if(names, [&asker](const string& name) {
            return asker != nullptr && !asker->rights().Allows(Rights::LOOKUP, name);
          });
          done(std::move(names));
        });
  }

  void Publish(const string& name, const Ref& object, bool replica, std::uint64_t secret,
               Reply<void> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      Require(Rights::PUBLISH, name);
      // Only a digest goes into the registry, so whoever reads etcd cannot take the node's names.
      const std::uint64_t node = NodeOf(secret) != 0 ? NodeOf(secret) : io::RandomSecret();
      const std::uint64_t claim = MakeClaim(access::NumberFrom(std::to_string(node)), secret);
      parts()->directory->Publish(name, object, replica, claim, CallersLink(),
                                  calls::Call::Current()->Payer()->Take(access::Item::kNames),
                                  done);
    });
  }

  void Withdraw(const string& name, const Ref& object, Reply<void> reply) const {
    parts()->directory->Withdraw(name, object, CallersLink().get(), Answering(std::move(reply)));
  }

  void Introduce(std::uint64_t node) const {
    const auto asker = CallersLink();
    const auto owner = parts()->core->acceptor().Find(node);
    if (asker == nullptr || owner == nullptr || owner == asker || asker->trusted() ||
        owner->trusted() || !asker->usable() || !owner->peer_takes_sockets() ||
        !asker->peer_takes_sockets()) {
      throw Error(Code::kUnreachable, "that node cannot be reached directly");
    }
    // Until both have read their sockets, those are the broker's to hold.
    const auto charge =
        std::make_shared<Handle>(asker->account()->Take(access::Item::kIntroductions));
    const auto introduce = [&charge](session::Link& to, const session::Link& other,
                                     io::Descriptor socket, bool speaks_first) {
      wire::Introduce introduction;
      introduction.set_node(other.peer_node());
      introduction.set_speaks_first(speaks_first);
      *introduction.mutable_rights() = other.rights().description();
      introduction.set_peer(other.account()->peer());
      to.Introduce(introduction, std::move(socket));
      calls::Ask<void, "objwire.ping">(to.context(), to.RootProxy(), Timeout::kLongest,
                                       [charge](const Result<void>& /*read*/) {});
    };
    auto [for_owner, for_asker] = io::SocketPair();
    introduce(*owner, *asker, std::move(for_owner), false);
    introduce(*asker, *owner, std::move(for_asker), true);
  }

  wire::Rights RightsOf(std::uint64_t node) const {
    const auto link = parts()->core->acceptor().Find(node);
    if (link == nullptr) throw Error(Code::kUnreachable, "that node is not connected");
    return link->rights().description();
  }

  void Emit(const string& topic, Value value) const {
    nodes::CheckTopic(topic);
    RightsOfCaller().Require(Rights::PUBLISH, topic);
    parts()->topics->Emit(topic, std::move(value), CallersLink().get());
  }

  template <Topics::Subscriber kSubscriber>
  void Subscribe(const string& pattern, const Ref& sink, bool resumed, Reply<Ref> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckTopicPattern(pattern);
      if (kSubscriber == Topics::Subscriber::kBroker) RequireBroker();
      RightsOfCaller().Require(Rights::WATCH, pattern);
      parts()->topics->Subscribe(pattern, sink, resumed, kSubscriber, done);
    });
  }

  void Link(std::uint64_t broker, const string& secret) const {
    parts()->mesh->Accept(broker, secret, CallersLink());
  }

  Ref Resolve(const string& name) const {
    RequireBroker();
    return parts()->directory->Resolve(name);
  }

  std::vector<PeerStatus> Peers() const {
    Require(Rights::ADMINISTER, kOwnName);
    std::vector<PeerStatus> peers;
    for (const auto& link : parts()->core->AllLinks()) {
      if (!link->open()) continue;
      const session::SessionStats stats = link->Stats();
      const auto account = link->account();
      peers.push_back({link->rights().identity(), link->name(),
                       account != nullptr ? account->count(access::Item::kNames) : 0,
                       account != nullptr ? account->count(access::Item::kWatches) : 0,
                       stats.exports + stats.imports, stats.unanswered_received,
                       stats.unanswered_sent, stats.held_bytes});
    }
    std::ranges::sort(peers, std::greater(), &PeerStatus::bytes);
    return peers;
  }

  std::vector<Holding> Holders() const {
    return nodes::HoldersAt(*parts()->core, CallersLink().get());
  }

  ClusterStatus Cluster() const {
    Require(Rights::ADMINISTER, kOwnName);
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

}  // namespace

Ref MakeRoot(const std::weak_ptr<Parts>& parts) {
  using enum Topics::Subscriber;
  [[maybe_unused]] static const Class cls =
      Define<Root>("objwire.Broker")
          .Method("lookup:", &Root::Lookup, {}, kIdempotent)
          .Method("await:", &Root::Await, {}, kIdempotent)
          .Method("names", &Root::Names, {}, kIdempotent)
          .Method("publish:object:replica:claim:", &Root::Publish, {}, kIdempotent)
          .Method("withdraw:object:", &Root::Withdraw, {}, kIdempotent)
          .Method("introduce:", &Root::Introduce)
          .Method("rightsOf:", &Root::RightsOf, {}, kIdempotent)
          .Method("emit:value:", &Root::Emit)
          .Method("watchTopic:sink:resumed:", &Root::Subscribe<kClient>, {}, kIdempotent)
          .Method("watchTopicHere:sink:resumed:", &Root::Subscribe<kBroker>, {}, kIdempotent)
          .Method("link:secret:", &Root::Link)
          .Method("resolve:", &Root::Resolve, {}, kIdempotent)
          .Method("holders", &Root::Holders, {}, kIdempotent)
          .Method("peers", &Root::Peers, {}, kIdempotent)
          .Method("cluster", &Root::Cluster, {}, kIdempotent);
  return New<Root>(parts);
}

}  // namespace objwire::broker
