#include "objwire/client/node/session_set.h"

#include <algorithm>
#include <ranges>

#include "objwire/client/io/log.h"
#include "objwire/client/io/network.h"
#include "objwire/client/io/ring_transport.h"
#include "objwire/client/io/tls_transport.h"

namespace objwire::nodes {
namespace {

using session::Session;

// A few connections are served faster by one thread than by several that wake each other.
constexpr std::size_t kSessionsPerStep = 4;

std::string Describe(const Session& session) {
  const std::string& identity = session.rights().identity();
  return session.role() == calls::PeerRole::kClient && !session.name().starts_with(identity)
             ? identity + " at " + session.name()
             : session.name();
}

std::unique_ptr<io::Transport> MakeTransport(io::Scheduler& scheduler, io::Descriptor socket,
                                             std::shared_ptr<io::TlsStream> tls,
                                             const session::SessionOptions& options) {
  using Side = io::RingTransport::Side;
  const bool accepts_memory = options.shares_memory && !options.speaks_first;
  auto plain = scheduler.network().Open(std::move(socket), static_cast<bool>(options.introduced));
  if (tls != nullptr)
    return std::make_unique<io::TlsTransport>(scheduler, std::move(plain), std::move(tls));
  if (!options.shares_memory) return plain;
  return std::make_unique<io::RingTransport>(scheduler, std::move(plain),
                                             accepts_memory ? Side::kAccepts : Side::kOffers);
}

}  // namespace

SessionSet::SessionSet(calls::NodeContext& node)
    : node_(node), shares_{{node.scheduler().shared_from_this()}} {}

void SessionSet::SpreadOver(std::size_t count) {
  const io::Lock lock(mutex_);
  while (shares_.size() < count) {
    shares_.push_back({io::Environment::Current().MakeScheduler(node_.options().max_threads)});
    shares_.back().scheduler->Start();
  }
}

std::shared_ptr<Session> SessionSet::Make(io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
                                          session::SessionOptions options, Placement placement) {
  options.root = root_;
  options.opened = [next = std::move(options.opened)](Session& session) {
    io::LogInfo(Describe(session) + " connected");
    if (next) next(session);
  };
  options.ended = [this, reports_failure = options.reports_failure,
                   next = std::move(options.ended)](Session& session, const Error& reason) {
    const bool ordinary = reason.code() == Code::kPeerLost || reports_failure;
    (ordinary ? io::LogInfo
              : io::LogWarning)(Describe(session) + " disconnected: " + reason.message());
    if (next) next(session, reason);
    OnEnded(session, reason);
  };
  const io::Lock lock(mutex_);
  if (node_.closing()) return nullptr;
  const auto load = [](const Share& share) { return share.sessions / kSessionsPerStep; };
  Share& share = placement == Placement::kFirstScheduler
                     ? shares_.front()
                     : *std::ranges::min_element(shares_, {}, load);
  auto transport = MakeTransport(*share.scheduler, std::move(socket), std::move(tls), options);
  auto session = std::make_shared<Session>(node_.shared_from_this(), *share.scheduler,
                                           std::move(transport), std::move(options));
  ++share.sessions;
  ++node_.counters().connections;
  node_.connections().Add(session);
  return session;
}

void SessionSet::OnEnded(Session& session, const Error& reason) {
  if (ended_) ended_(session);
  calls::Counters& counters = node_.counters();
  ++counters.closures.at(static_cast<std::size_t>(reason.code()));
  const session::SessionStats stats = session.Stats();
  const io::Lock lock(mutex_);
  counters.calls += stats.calls_ever_received;
  counters.bytes_in += stats.bytes_in;
  counters.bytes_out += stats.bytes_out;
  for (Share& share : shares_)
    share.sessions -= share.scheduler.get() == &session.scheduler() ? 1 : 0;
  node_.connections().Remove(session);
}

SessionSet::List SessionSet::All() const {
  List sessions;
  for (auto& connection : node_.connections().All())
    sessions.push_back(std::static_pointer_cast<Session>(std::move(connection)));
  return sessions;
}

NodeStats SessionSet::Stats() const {
  NodeStats total;
  for (const auto& session : All()) {
    const session::SessionStats stats = session->Stats();
    ++total.connections;
    total.shared_memory_connections += stats.in_shared_memory ? 1 : 0;
    total.exports += stats.exports;
    total.imports += stats.imports;
    total.unanswered_sent += stats.unanswered_sent;
    total.unanswered_received += stats.unanswered_received;
    total.queued_bytes += stats.queued_bytes;
  }
  return total;
}

Traffic SessionSet::TotalTraffic() const {
  const calls::Counters& ended = node_.counters();
  const io::Lock lock(mutex_);
  Traffic total{ended.calls, ended.bytes_in, ended.bytes_out};
  for (const auto& session : All()) {
    const session::SessionStats stats = session->Stats();
    total.calls += stats.calls_ever_received;
    total.bytes_in += stats.bytes_in;
    total.bytes_out += stats.bytes_out;
  }
  return total;
}

void SessionSet::StopSchedulers(Clock::duration patience) {
  io::Lock lock(mutex_);
  const std::vector<Share> shares = shares_;
  lock.Unlock();
  for (const Share& share : std::views::reverse(shares)) share.scheduler->Stop(patience);
  ended_ = nullptr;
}

}  // namespace objwire::nodes
