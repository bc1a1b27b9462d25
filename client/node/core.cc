#include "objwire/client/node/core.h"

#include <algorithm>
#include <future>
#include <thread>

#include "objwire/client/calls/builtins.h"
#include "objwire/client/calls/guard.h"
#include "objwire/client/calls/named_route.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/holders.h"
#include "objwire/client/node/root.h"

namespace objwire::nodes {

using session::Link;
using std::chrono::milliseconds;

namespace {

// A few connections are served faster by one thread than by several that wake each other.
constexpr std::size_t kLinksPerTurn = 4;

std::string Describe(const Link& link) {
  return link.account() != nullptr && !link.name().starts_with(link.rights().identity())
             ? link.rights().identity() + " at " + link.name()
             : link.name();
}

}  // namespace

Error NodeClosed() { return {Code::kGone, "this node is closed"}; }

std::shared_ptr<Core> Core::Alive(const std::weak_ptr<Core>& weak) {
  if (auto core = weak.lock()) return core;
  throw NodeClosed();
}

std::shared_ptr<Core> Core::Start(NodeOptions options) {
  calls::InstallBuiltins();
  auto core = std::make_shared<Core>(std::move(options));
  calls::Context& context = *core->context_;
  core->SetRoot(MakeRoot(*core));
  context.revoke = [weak = std::weak_ptr(core)](const Ref& object, const calls::Peer* holder) {
    if (const auto alive = weak.lock()) alive->Revoke(object, holder);
  };
  context.shed = [weak = std::weak_ptr(core), &context](const auto& account) {
    if (account->shedding.exchange(true)) return;
    context.scheduler().Lead([weak, account] {
      if (const auto alive = weak.lock()) alive->Shed(account);
    });
  };
  context.holders = [weak = std::weak_ptr(core)] {
    const auto alive = weak.lock();
    return alive != nullptr ? AllHolders(*alive) : std::vector<Holding>();
  };
  context.scheduler().Start();
  // An executor's thread must be known before its first blocking send, to run calls that come back.
  if (context.options().executor) context.Execute([] {});
  return core;
}

Core::Core(NodeOptions options)
    : context_(std::make_shared<calls::Context>(std::move(options))),
      lanes_{{context_->scheduler().shared_from_this()}} {}

void Core::SetRoot(Ref root) {
  root_ = std::move(root);
  context_->root = root_.object();
  own_directory_ =
      calls::NamedRoute::Make(*context_, "this node", [root = root_] { return root; }, root_);
}

void Core::ActAsBroker(Ref root, std::size_t lanes, std::function<void(const Link&)> link_ended) {
  SetRoot(std::move(root));

  context_->rights_of = [weak = weak_from_this()](const std::string& identity) {
    return Alive(weak)->acceptor_.gate()->RightsOf(identity);
  };
  link_ended_ = std::move(link_ended);
  while (lanes_.size() < lanes) {
    lanes_.push_back({std::make_shared<io::Scheduler>(context_->options().max_threads)});
    lanes_.back().scheduler->Start();
  }
}

void Core::Connect(std::vector<io::Address> addresses) {
  // How long a neighbour has to find a broker that has restarted.
  constexpr std::chrono::seconds kNeighbourPatience{5};
  const auto reconnected = [this, kNeighbourPatience, again = false](Link& /*link*/) mutable {
    if (!std::exchange(again, true)) return;
    publisher_.RestoreSoon();
    neighbours_.Reconsider(kNeighbourPatience);
  };
  const auto introduced = [this](const wire::Introduce& introduction, io::Descriptor socket) {
    neighbours_.Add(introduction, std::move(socket));
  };
  uplink_ = std::make_shared<Uplink>(
      *this, std::move(addresses), context_->options(),
      session::LinkEvents{.opened = reconnected, .introduced = introduced});
  const Result<Ref> first = Try([this] { return uplink_->Root(); });
  if (!first.ok() && !Uplink::IsTransient(first.error())) throw Error(first.error());
}

void Core::Listen() {
  RunAsLeader([this] { acceptor_.Start(); });
}

std::shared_ptr<Link> Core::MakeLink(io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
                                     session::SessionOptions options, session::LinkEvents events,
                                     Lane lane) {
  options.root = root_;
  const bool dialled = !options.admit;  // Whoever dialled reports its end.
  events.opened = [next = std::move(events.opened)](Link& link) {
    io::LogInfo(Describe(link) + " connected");
    if (next) next(link);
  };
  events.ended = [this, dialled, next = std::move(events.ended)](Link& link, const Error& reason) {
    const bool ordinary = reason.code() == Code::kPeerLost || dialled;
    (ordinary ? io::LogInfo
              : io::LogWarning)(Describe(link) + " disconnected: " + reason.message());
    if (next) next(link, reason);
    LinkEnded(link, reason);
  };
  const std::lock_guard lock(mutex_);
  if (context_->closed) return nullptr;
  const auto chosen = lane == Lane::kFirst
                          ? lanes_.begin()
                          : std::ranges::min_element(lanes_, {}, [](const LaneState& state) {
                              return state.links / kLinksPerTurn;
                            });
  std::shared_ptr<Link> link = std::make_shared<Link>(
      context_, *chosen->scheduler, std::move(socket), std::move(tls), options, std::move(events));
  ++chosen->links;
  ++context_->counters.connections;
  links_.emplace(link.get(), Placed{link, static_cast<std::size_t>(chosen - lanes_.begin())});
  return link;
}

void Core::LinkEnded(Link& link, const Error& reason) {
  if (link_ended_) link_ended_(link);
  calls::Counters& counters = context_->counters;
  ++counters.closures.at(static_cast<std::size_t>(reason.code()));
  const std::lock_guard lock(mutex_);
  counters.calls += link.Stats().calls_ever_received;
  counters.bytes_in += link.Traffic().first;
  counters.bytes_out += link.Traffic().second;
  --lanes_[links_.extract(&link).mapped().lane].links;
  links_changed_.notify_all();
}

void Core::Revoke(const Ref& object, const calls::Peer* holder) {
  Links links = holder == nullptr ? AllLinks() : Links();
  if (holder != nullptr) {
    const std::lock_guard lock(mutex_);
    if (const auto found = links_.find(holder); found != links_.end()) links = {found->second.link};
  }
  for (const auto& link : links) link->Revoke(object);
  if (calls::RouteOf(object) == nullptr) calls::Guard::Revoke(*context_, object);
}

void Core::Shed(const std::shared_ptr<access::Account>& account) {
  std::multimap<std::size_t, std::shared_ptr<Link>, std::greater<>> by_size;
  std::size_t leaving = 0;
  for (const auto& link : AllLinks()) {
    if (link->account() != account) continue;
    link->Recharge();
    const std::size_t bytes = link->Stats().held_bytes;
    link->usable() ? void(by_size.emplace(bytes, link)) : void(leaving += bytes);
  }
  const std::size_t limit = account->byte_limit();
  std::size_t total = std::max(account->bytes(), leaving) - leaving;
  for (auto next = by_size.begin(); next != by_size.end() && total > limit;
       total -= std::min(total, next++->first)) {
    next->second->Cut(Error(Code::kOverloaded, account->peer() + " holds " + std::to_string(total) +
                                                   " bytes, past the limit of " +
                                                   std::to_string(limit) +
                                                   " for one peer; this connection holds " +
                                                   std::to_string(next->first)));
  }
  account->shedding = false;
}

Core::Links Core::AllLinks() const {
  Links links;
  const std::lock_guard lock(mutex_);
  links.reserve(links_.size());
  for (const auto& [peer, placed] : links_) links.push_back(placed.link);
  return links;
}

Traffic Core::TotalTraffic() const {
  const calls::Counters& ended = context_->counters;
  const std::lock_guard lock(mutex_);
  Traffic total{ended.calls, ended.bytes_in, ended.bytes_out};
  for (const auto& [peer, placed] : links_) {
    const auto& link = placed.link;
    total.calls += link->Stats().calls_ever_received;
    total.bytes_in += link->Traffic().first;
    total.bytes_out += link->Traffic().second;
  }
  return total;
}

Ref Core::Directory() {
  if (context_->closed) throw NodeClosed();
  if (uplink_ != nullptr) return uplink_->Root();
  return own_directory_;
}

Ref Core::DirectoryIfConnected() {
  if (uplink_ != nullptr) return uplink_->RootIfConnected();
  return has_broker() ? own_directory_ : nullptr;
}

NodeStats Core::Stats() const {
  NodeStats total;
  for (const auto& link : AllLinks()) {
    const session::SessionStats stats = link->Stats();
    ++total.connections;
    total.shared_memory_connections += link->in_shared_memory() ? 1 : 0;
    total.exports += stats.exports;
    total.imports += stats.imports;
    total.unanswered_sent += stats.unanswered_sent;
    total.unanswered_received += stats.unanswered_received;
    total.queued_bytes += stats.queued_bytes;
  }
  return total;
}

void Core::RunAsLeader(const std::function<void()>& function) {
  const auto finished = std::make_shared<std::promise<void>>();
  context_->scheduler().Lead([&function, finished] {
    function();
    finished->set_value();
  });
  context_->scheduler().EnsureLeader();
  finished->get_future().wait();
}

void Core::AwaitLinks(Clock::time_point deadline, bool (*done)(const Link&)) {
  const auto finished = [done](const auto& link) { return link->ended() || done(*link); };
  for (Links links = AllLinks(); Clock::now() < deadline;) {
    std::erase_if(links, finished);
    if (links.empty()) return;
    std::unique_lock lock(mutex_);
    if (!links.front()->ended()) links_changed_.wait_for(lock, milliseconds(1));
  }
}

void Core::Close() {
  if (context_->forked()) {
    // Its threads are not here to be joined, and its locks may be held.
    [[maybe_unused]] static std::atomic<const void*> abandoned;
    abandoned = new std::shared_ptr(shared_from_this());
    return;
  }
  const calls::Call* serving = calls::Call::Current();
  const bool from_within = io::Thread::Current().serving == &context_->scheduler() ||
                           (serving != nullptr && &serving->context() == context_.get());
  if (!context_->closed.exchange(true)) {
    if (!from_within) return Shutdown();
    try {
      return std::thread([self = shared_from_this()] { self->Shutdown(); }).detach();
    } catch (const std::system_error&) {
      context_->closed = false;
      throw;
    }
  }
  if (from_within) return;
  std::unique_lock lock(mutex_);
  links_changed_.wait(lock, [this] { return shut_down_ || closer_ == std::this_thread::get_id(); });
}

void Core::Shutdown() {
  {
    const std::lock_guard lock(mutex_);
    closer_ = std::this_thread::get_id();
  }
  const Handle announce([this] {
    const std::lock_guard lock(mutex_);
    shut_down_ = true;
    links_changed_.notify_all();
  });
  const Clock::duration patience = context_->options().drain_timeout.duration();
  const Clock::time_point deadline = Clock::now() + patience;
  // Names go first, so that a call that is refused finds its way to a successor or a replica.
  publisher_.WithdrawAll(deadline);
  for (const auto& link : AllLinks()) link->Refuse();
  RunAsLeader([this] {
    acceptor_.Close();
    if (uplink_ != nullptr) uplink_->Close();
  });
  AwaitLinks(deadline, [](const Link& link) {
    const session::SessionStats stats = link.Stats();
    return stats.unanswered_received == 0 && stats.unsent_calls == 0;
  });

  if (Clock::now() >= deadline && patience > Clock::duration::zero())
    io::LogWarning("closing with calls still unfinished after drain_timeout");
  context_->Abandon();

  // Closing a socket with input unread can destroy its output, so the peer hangs up first. Only
  // one-way calls are worth a long wait for that.
  for (const auto& link : AllLinks()) link->SayGoodbye();
  AwaitLinks(deadline, [](const Link& link) {
    return link.Stats().unanswered_oneway == 0 && link.flushed();
  });
  AwaitLinks(Clock::now() + milliseconds(100), [](const Link& /*link*/) { return false; });
  for (const auto& link : AllLinks()) link->Cut(Error(Code::kPeerLost, "this node was closed"));
  {
    std::unique_lock lock(mutex_);
    links_changed_.wait(lock, [this] { return links_.empty(); });
  }

  // The first lane runs the methods, so it goes last.
  for (auto lane = lanes_.rbegin(); lane != lanes_.rend(); ++lane) lane->scheduler->Stop(patience);
  publisher_.Clear();
  finder_.Clear();
  link_ended_ = nullptr;
  proto::Buffer::FreeSpares(proto::Buffer::Spares::kAll);
}

}  // namespace objwire::nodes
