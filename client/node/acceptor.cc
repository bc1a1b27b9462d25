#include "objwire/client/node/acceptor.h"

#include <algorithm>

#include "objwire/client/node/core.h"

namespace objwire::nodes {

using session::Link;

void Acceptor::Bind(const std::vector<io::Address>& addresses,
                    std::shared_ptr<const access::Gate> gate) {
  gate_ = std::move(gate);
  calls::Context& context = core_.context();
  for (const io::Address& address : addresses)
    listeners_.push_back(
        io::Listener::Bind(context.scheduler(), address, context.options().insecure));
}

void Acceptor::Start() {
  for (const auto& listener : listeners_) {
    listener->Start([this, scheme = listener->address().scheme](io::Accepted peer) {
      Accept(std::move(peer), scheme);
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
  const std::lock_guard lock(mutex_);
  return gate_;
}

void Acceptor::Accept(io::Accepted peer, io::Address::Scheme scheme) {
  const access::Credentials shown{
      .user = peer.user,
      .tls = scheme == io::Address::Scheme::kTls ? gate()->AcceptTls() : nullptr};
  const std::uint64_t arrival = ++arrivals_;
  const auto admit = [this, shown, place = std::move(peer.place)](session::Session& session,
                                                                  const wire::Hello& hello) {
    return Admit(static_cast<Link&>(session), hello, place, shown);
  };
  const auto opened = [this, arrival](Link& link) {
    const std::lock_guard lock(mutex_);
    logins_.erase(arrival);
    // The gate may have been replaced since it was admitted.
    for (auto [guest, last] = guests_.equal_range(link.peer_node()); guest != last; ++guest) {
      if (guest->second.link.get() == &link && guest->second.stale) Judge(guest->second);
    }
  };
  const auto ended = [this, arrival](Link& link, const Error& /*reason*/) {
    const std::lock_guard lock(mutex_);
    logins_.erase(arrival);
    const auto [first, last] = guests_.equal_range(link.peer_node());
    const auto guest = std::find_if(
        first, last, [&link](const auto& entry) { return entry.second.link.get() == &link; });
    if (guest != last) guests_.erase(guest);
  };
  const std::shared_ptr<Link> link = core_.MakeLink(
      std::move(peer.socket), shown.tls, {.name = std::move(peer.name), .admit = admit},
      {.opened = opened, .ended = ended}, Core::Lane::kLeastBusy);
  if (link == nullptr) return;
  {
    const std::lock_guard lock(mutex_);
    logins_.emplace(arrival, link);
    if (const std::size_t limit = core_.context().options().max_logins; logins_.size() > limit) {
      if (const auto oldest = logins_.extract(logins_.begin()).mapped().lock()) {
        oldest->Cut(
            Error(Code::kOverloaded, "the limit of " + std::to_string(limit) +
                                         " connections that have yet to log in was reached"));
      }
    }
  }
  link->Run();
}

session::Login Acceptor::Admit(Link& link, const wire::Hello& hello, const std::string& place,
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
  const std::lock_guard lock(mutex_);
  guests_.emplace(node, Guest{std::static_pointer_cast<Link>(link.shared_from_this()),
                              std::move(credentials), std::move(charge), judge != gate_});
  return {std::move(rights), std::move(account), node, local};
}

void Acceptor::Judge(const Guest& guest) const {
  const Result<access::RightsPtr> rights = Try([&] { return gate_->Admit(guest.credentials); });
  if (!rights.ok()) {
    guest.link->Cut(Error(rights.error()).Within("the broker's settings have changed"));
  } else if (!guest.link->ExtendRights(rights.value())) {
    guest.link->Cut(RightsNarrowed(*guest.link));
  }
}

void Acceptor::Replace(std::shared_ptr<const access::Gate> gate) {
  const std::lock_guard lock(mutex_);
  gate_ = std::move(gate);
  for (auto& [node, guest] : guests_) {
    guest.stale = true;
    if (guest.link->open()) Judge(guest);
  }
}

std::shared_ptr<Link> Acceptor::Find(std::uint64_t node) const {
  const std::lock_guard lock(mutex_);
  for (auto [guest, last] = guests_.equal_range(node); guest != last; ++guest) {
    if (guest->second.link->usable()) return guest->second.link;
  }
  return nullptr;
}

Error RightsNarrowed(const Link& link) {
  return {Code::kDenied, "the policy now grants " + link.rights().identity() + " less than it did"};
}

}  // namespace objwire::nodes
