#include "objwire/client/node/neighbours.h"

#include <sys/resource.h>

#include <algorithm>

#include "objwire/client/calls/send.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {

using session::Session;

void Neighbours::Add(const wire::Introduce& introduction, io::Descriptor socket) {
  const std::uint64_t node = introduction.node();
  const auto rights = std::make_shared<const access::Rights>(introduction.rights());
  const std::string name = Printable(introduction.peer());
  const auto account = core_.context().accounts().Of(name);
  auto charge =
      Try([&] { return std::make_shared<Handle>(account->Take(access::Item::kConnections)); });
  // Past these limits, the other node finds its socket closed, and goes through the broker.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  if (const io::Lock lock(mutex_); !charge.ok() || sessions_.size() >= descriptors.rlim_cur / 2)
    return;
  const auto admit = [rights, account, node](session::Session& /*session*/,
                                             const wire::Hello& /*hello*/) {
    return session::Login{calls::PeerRole::kClient, rights, account, node, true};
  };
  const auto forget = [this, node, charge = charge.value()](Session& session,
                                                            const Error& /*reason*/) {
    const io::Lock lock(mutex_);
    const auto [first, last] = sessions_.equal_range(node);
    sessions_.erase(std::find_if(
        first, last, [&session](const auto& entry) { return entry.second.get() == &session; }));
  };
  const std::shared_ptr<Session> session =
      core_.sessions().Make(std::move(socket), nullptr,
                            {.name = name,
                             .speaks_first = introduction.speaks_first(),
                             .shares_memory = core_.context().options().shared_memory,
                             .admit = admit,
                             .ended = forget});
  if (session == nullptr) return;
  {
    const io::Lock lock(mutex_);
    sessions_.emplace(node, session);
  }
  session->Run();
}

std::shared_ptr<Session> Neighbours::Find(std::uint64_t node) const {
  // Always the oldest, so that one object keeps one proxy and its calls one order.
  const io::Lock lock(mutex_);
  const auto [first, last] = sessions_.equal_range(node);
  return first != last ? first->second : nullptr;
}

void Neighbours::Reconsider(Clock::duration patience) {
  io::Lock lock(mutex_);
  const auto sessions = sessions_;
  lock.Unlock();
  for (const auto& [node, session] : sessions) Reconsider(node, session, io::Now() + patience);
}

void Neighbours::Reconsider(std::uint64_t node, const std::shared_ptr<Session>& session,
                            Clock::time_point give_up) {
  // With no broker there is nobody to ask; the next connection to one starts this again.
  const Ref broker = core_.uplink()->RootIfConnected();
  if (!broker || session->ended()) return;
  const auto judge = [core = core_.shared_from_this(), broker, node, session,
                      give_up](const Result<wire::Rights>& rights) {
    if (calls::IsGone(broker)) return;
    if (rights.ok() && session->open()) {
      if (!session->ExtendRights(std::make_shared<const access::Rights>(rights.value())))
        session->Cut(RightsNarrowed(*session));
    } else if (!rights.ok() && io::Now() >= give_up) {
      session->Cut(Error(Code::kDenied, "the broker no longer vouches for " + session->name()));
    } else {
      core->context().scheduler().Post(
          [=] { core->neighbours().Reconsider(node, session, give_up); },
          std::chrono::milliseconds(100));
    }
  };
  calls::Ask<wire::Rights, "rightsOf:">(core_.context(), broker, std::chrono::seconds(5), judge,
                                        node);
}

}  // namespace objwire::nodes
