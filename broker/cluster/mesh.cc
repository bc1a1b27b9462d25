#include "objwire/broker/cluster/mesh.h"

#include <iomanip>
#include <sstream>

#include "objwire/client/calls/send.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/core.h"

namespace objwire::broker {

using session::Session;

std::string BrokerId(std::uint64_t broker) {
  std::ostringstream text;
  text << std::hex << std::setw(16) << std::setfill('0') << broker;
  return text.str();
}

Mesh::Mesh(nodes::Core& core)
    : core_(core),
      context_(core.context().shared_from_this()),
      secret_(BrokerId(io::RandomSecret()) + BrokerId(io::RandomSecret())) {}

void Mesh::SetCredentials(NodeOptions credentials) {
  credentials.direct = false;
  const std::lock_guard lock(mutex_);
  credentials_ = std::move(credentials);
  for (const auto& [broker, uplink] : uplinks_) outdated_.insert(broker);
  ReviewSoon();
}

void Mesh::SetMembers(Members members) {
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
  ReviewSoon();
}

void Mesh::ReviewSoon() {
  context_->scheduler().RunOnIoThread([self = shared_from_this()] { self->Review(); });
}

void Mesh::Review() {
  const std::lock_guard lock(mutex_);
  std::erase_if(uplinks_, [&](const auto& entry) {
    const auto& [broker, uplink] = entry;
    if (!closed_ &&
        (uplink->RootIfConnected() || (members_.contains(broker) && !outdated_.contains(broker))))
      return false;
    uplink->Close();
    outdated_.erase(broker);
    return true;
  });
  for (const auto& [id, member] : members_) {
    const std::uint64_t broker = id;
    if (closed_ || broker <= context_->id() || uplinks_.contains(broker)) continue;
    const nodes::Uplink::Events events{
        .opened = [this, broker](Session& link) { Greet(broker, link); },
        .lost = [this] { ReviewSoon(); }};
    const Result<void> started = Try([&, &member = member] {
      const auto uplink = std::make_shared<nodes::Uplink>(
          core_, std::vector{io::Address::Parse(member.address)}, credentials_, events);
      uplinks_[broker] = uplink;
      context_->scheduler().RunOnIoThread([uplink] { uplink->BeginRound(); });
    });
    if (!started.ok())
      io::LogWarning("cannot link to broker " + BrokerId(broker) + ": " +
                     started.error().message());
  }
}

void Mesh::Greet(std::uint64_t broker, Session& link) {
  std::unique_lock lock(mutex_);
  const auto member = members_.find(broker);
  // A broker that has restarted has its old address, and a new id.
  if (member == members_.end() || link.peer().node != broker)
    return link.Cut(Error(Code::kPeerLost, "another broker has that address now"));
  const std::string secret = member->second.secret;
  lock.unlock();
  calls::Ask<void, "link:secret:">(
      *context_, link.RootProxy(), context_->options().connect_timeout.duration(),
      [self = shared_from_this(), broker,
       kept =
           std::static_pointer_cast<Session>(link.shared_from_this())](const Result<void>& answer) {
        answer.ok() ? self->Add(broker, kept) : kept->Cut(answer.error());
      },
      context_->id(), secret);
}

void Mesh::Accept(std::uint64_t broker, const std::string& secret,
                  const std::shared_ptr<Session>& link) {
  if (link == nullptr || !access::SameSecret(access::DigestOf(secret), access::DigestOf(secret_)))
    throw Error(Code::kDenied, "only a broker of this cluster may link to it");
  link->TrustAsBroker();
  Add(broker, link);
}

void Mesh::Add(std::uint64_t broker, const std::shared_ptr<Session>& link) {
  const auto remove = [weak = weak_from_this(), broker, key = link.get()] {
    const auto self = weak.lock();
    if (self == nullptr) return;
    decltype(linked_)::node_type removed;
    if (const std::lock_guard lock(self->mutex_);
        self->linked_.contains(broker) && self->linked_[broker].link.get() == key) {
      removed = self->linked_.extract(broker);
    }
    io::LogWarning("the link to " + self->Describe(broker) + " is down");
    self->events_.unlinked();
  };
  LinkedBroker peer{link, link->RootProxy()};
  peer.when_gone = calls::RouteOf(peer.root)->WhenGone([context = context_, remove] {
    if (!context->closing()) context->scheduler().Post(remove);
  });
  {
    const std::lock_guard lock(mutex_);
    if (closed_ || link->ended()) return;
    std::swap(linked_[broker], peer);
  }
  if (peer.link != nullptr) peer.link->Cut(Error(Code::kPeerLost, "a newer link has replaced it"));
  io::LogInfo("linked to " + Describe(broker));
  events_.linked(broker);
}

void Mesh::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto peers = std::exchange(linked_, {});
  lock.unlock();
  core_.RunOnIoThread([this] { Review(); });
}

Ref Mesh::RootOf(std::uint64_t broker) const {
  const std::lock_guard lock(mutex_);
  const auto peer = linked_.find(broker);
  return peer != linked_.end() && !peer->second.link->ended() ? peer->second.root : nullptr;
}

std::vector<std::uint64_t> Mesh::Linked() const {
  std::vector<std::uint64_t> brokers;
  const std::lock_guard lock(mutex_);
  brokers.reserve(linked_.size());
  for (const auto& [broker, peer] : linked_) brokers.push_back(broker);
  return brokers;
}

std::string Mesh::Describe(std::uint64_t broker) const {
  const std::lock_guard lock(mutex_);
  const auto member = members_.find(broker);
  return "the broker " +
         (member != members_.end() ? Printable(member->second.address) : BrokerId(broker));
}

std::vector<MemberStatus> Mesh::Status() const {
  std::vector<MemberStatus> status;
  const std::lock_guard lock(mutex_);
  for (const auto& [broker, member] : members_) {
    const auto uplink = uplinks_.find(broker);
    const auto failure = uplink != uplinks_.end() ? uplink->second->failure() : std::nullopt;
    status.push_back({BrokerId(broker), member.address,
                      broker == context_->id()   ? "self"
                      : linked_.contains(broker) ? "up"
                      : failure                  ? "down: " + failure->message()
                                                 : "down"});
  }
  for (const auto& [broker, peer] : linked_) {
    if (!members_.contains(broker))
      status.push_back({BrokerId(broker), peer.link->name(), "up, but not listed in etcd"});
  }
  return status;
}

}  // namespace objwire::broker
