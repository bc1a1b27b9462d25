#include "objwire/client/node/acceptor.h"

#include <algorithm>

#include "objwire/client/node/core.h"

namespace objwire::nodes {

using session::Session;

void Acceptor::Bind(const std::vector<io::Address>& addresses,
                    std::shared_ptr<const access::Gate> gate) {
  Replace(std::move(gate));
  calls::NodeContext& context = core_.context();
  for (const io::Address& address : addresses)
    listeners_.push_back(context.scheduler().network().Listen(address, context.options().insecure));
}

void Acceptor::Start() {
  user_names_.emplace(core_.context().scheduler());
  for (const auto& listener : listeners_) {
    listener->Start([this, scheme = listener->address().scheme](io::Accepted peer) {
      if (!peer.user) return Accept(std::move(peer), scheme, std::string());
      const auto waiting = std::make_shared<io::Accepted>(std::move(peer));
      user_names_->Find(*waiting->user, core_.shared_from_this(),
                        [this, waiting, scheme](const Result<std::string>& name) {
                          Accept(std::move(*waiting), scheme, name);
                        });
    });
  }
}

void Acceptor::Close() {
  for (const auto& listener : listeners_) listener->Close();
}

std::vector<io::Address> Acceptor::addresses() const {
  std::vector<io::Address> addresses;
  addresses.reserve(listeners_.size());
  for (const auto& listener : listeners_) addresses.push_back(listener->address());
  return addresses;
}

std::shared_ptr<const access::Gate> Acceptor::gate() const {
  const io::Lock lock(mutex_);
  return gate_;
}

void Acceptor::Accept(io::Accepted peer, io::Address::Scheme scheme,
                      Result<std::string> user_name) {
  const access::Credentials shown{
      .user = peer.user,
      .user_name = std::move(user_name),
      .tls = scheme == io::Address::Scheme::kTls ? gate()->AcceptTls() : nullptr};
  const std::uint64_t arrival = ++arrivals_;
  const auto admit = [this, shown, place = std::move(peer.place)](session::Session& session,
                                                                  const wire::Hello& hello) {
    return Admit(session, hello, place, shown);
  };
  const auto opened = [this, arrival](Session& session) {
    const io::Lock lock(mutex_);
    logins_.erase(arrival);
    // The gate may have been replaced since it was admitted.
    for (auto [guest, last] = guests_.equal_range(session.peer().node); guest != last; ++guest) {
      if (guest->second.session.get() == &session && guest->second.stale) Judge(guest->second);
    }
  };
  const auto ended = [this, arrival](Session& session, const Error& /*reason*/) {
    const io::Lock lock(mutex_);
    logins_.erase(arrival);
    const auto [first, last] = guests_.equal_range(session.peer().node);
    const auto guest = std::find_if(first, last, [&session](const auto& entry) {
      return entry.second.session.get() == &session;
    });
    if (guest != last) guests_.erase(guest);
  };
  const std::shared_ptr<Session> session = core_.sessions().Make(
      std::move(peer.socket), shown.tls,
      {.name = std::move(peer.name),
       // A broker only passes data on, for very many connections.
       .shares_memory = peer.user && core_.context().options().shared_memory &&
                        !core_.context().membrane().is_broker(),
       .admit = admit,
       .opened = opened,
       .ended = ended},
      SessionSet::Placement::kLeastBusy);
  if (session == nullptr) return;
  {
    const io::Lock lock(mutex_);
    logins_.emplace(arrival, session);
    if (const std::size_t limit = core_.context().options().max_logins; logins_.size() > limit) {
      if (const auto oldest = logins_.extract(logins_.begin()).mapped().lock()) {
        oldest->Cut(
            Error(Code::kOverloaded, "the limit of " + std::to_string(limit) +
                                         " connections that have yet to log in was reached"));
      }
    }
  }
  session->Run();
}

session::Login Acceptor::Admit(Session& session, const wire::Hello& hello, const std::string& place,
                               access::Credentials credentials) {
  if (!hello.token().empty()) credentials.token = access::DigestOf(hello.token());
  const std::shared_ptr<const access::Gate> judge = gate();
  access::RightsPtr rights = judge->Admit(credentials);
  auto account = core_.context().accounts().Of(rights->identity() + " at " + place);
  Handle charge = account->Take(access::Item::kConnections);
  const bool local = credentials.user.has_value();
  // A peer chooses its own number, so that is bound to its identity before anyone relies on it.
  const std::uint64_t node =
      access::NumberFrom(std::to_string(hello.node()) + " " + rights->identity());
  const io::Lock lock(mutex_);
  guests_.emplace(node, Guest{std::static_pointer_cast<Session>(session.shared_from_this()),
                              std::move(credentials), std::move(charge), judge != gate_});
  return {calls::PeerRole::kClient, std::move(rights), std::move(account), node, local};
}

void Acceptor::Judge(const Guest& guest) const {
  const Result<access::RightsPtr> rights =
      Try([&, &gate = *gate_] { return gate.Admit(guest.credentials); });
  if (!rights.ok()) {
    guest.session->Cut(Error(rights.error()).Within("the broker's settings have changed"));
  } else if (!guest.session->ExtendRights(rights.value())) {
    guest.session->Cut(RightsNarrowed(*guest.session));
  }
}

void Acceptor::Replace(std::shared_ptr<const access::Gate> gate) {
  const io::Lock lock(mutex_);
  core_.context().membrane().SetGate(gate);
  gate_ = std::move(gate);
  for (auto& [node, guest] : guests_) {
    guest.stale = true;
    if (guest.session->open()) Judge(guest);
  }
}

std::shared_ptr<Session> Acceptor::Find(std::uint64_t node) const {
  const io::Lock lock(mutex_);
  for (auto [guest, last] = guests_.equal_range(node); guest != last; ++guest) {
    if (guest->second.session->usable()) return guest->second.session;
  }
  return nullptr;
}

Error RightsNarrowed(const Session& session) {
  return {Code::kDenied,
          "the policy now grants " + session.rights().identity() + " less than it did"};
}

}  // namespace objwire::nodes
