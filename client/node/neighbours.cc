#include "objwire/client/node/neighbours.h"

#include <sys/resource.h>

#include <algorithm>

#include "objwire/client/calls/ask.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {

using session::Link;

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
  if (const std::lock_guard lock(mutex_); !charge.ok() || links_.size() >= descriptors.rlim_cur / 2)
    return;
  const auto admit = [rights, account, node](session::Session& /*session*/,
                                             const wire::Hello& /*hello*/) {
    return session::Login{rights, account, node, true};
  };
  const auto forget = [this, node, charge = charge.value()](Link& link, const Error& /*reason*/) {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = links_.equal_range(node);
    links_.erase(std::find_if(first, last,
                              [&link](const auto& entry) { return entry.second.get() == &link; }));
  };
  const std::shared_ptr<Link> link =
      core_.MakeLink(std::move(socket), nullptr,
                     {.name = name,
                      .speaks_first = introduction.speaks_first(),
                      .shares_memory = core_.context().options().shared_memory,
                      .admit = admit},
                     {.ended = forget});
  if (link == nullptr) return;
  {
    const std::lock_guard lock(mutex_);
    links_.emplace(node, link);
  }
  link->Run();
}

std::shared_ptr<Link> Neighbours::Find(std::uint64_t node) const {
  // Always the oldest, so that one object keeps one proxy and its calls one order.
  const std::lock_guard lock(mutex_);
  const auto [first, last] = links_.equal_range(node);
  return first != last ? first->second : nullptr;
}

void Neighbours::Reconsider(Clock::duration patience) {
  std::unique_lock lock(mutex_);
  const auto links = links_;
  lock.unlock();
  for (const auto& [node, link] : links) Reconsider(node, link, Clock::now() + patience);
}

void Neighbours::Reconsider(std::uint64_t node, const std::shared_ptr<Link>& link,
                            Clock::time_point give_up) {
  // With no broker there is nobody to ask; the next connection to one starts this again.
  const Ref broker = core_.uplink()->RootIfConnected();
  if (!broker || link->ended()) return;
  const auto judge = [core = core_.shared_from_this(), broker, node, link,
                      give_up](const Result<wire::Rights>& rights) {
    if (calls::IsGone(broker)) return;
    if (rights.ok() && link->open()) {
      if (!link->ExtendRights(std::make_shared<const access::Rights>(rights.value())))
        link->Cut(RightsNarrowed(*link));
    } else if (!rights.ok() && Clock::now() >= give_up) {
      link->Cut(Error(Code::kDenied, "the broker no longer vouches for " + link->name()));
    } else {
      core->context().scheduler().Post([=] { core->neighbours().Reconsider(node, link, give_up); },
                                       std::chrono::milliseconds(100));
    }
  };
  calls::Ask<wire::Rights, "rightsOf:">(core_.context(), broker, std::chrono::seconds(5), judge,
                                        node);
}

}  // namespace objwire::nodes
