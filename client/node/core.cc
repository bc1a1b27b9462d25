#include "objwire/client/node/core.h"

#include <algorithm>

#include "objwire/client/calls/named_route.h"
#include "objwire/client/feeds/open_feeds.h"
#include "objwire/client/feeds/watchers.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/process_exit.h"
#include "objwire/client/node/root.h"

namespace objwire::nodes {

using session::Session;
using session::SessionStats;

Error NodeClosed() { return {Code::kGone, "this node is closed"}; }

std::shared_ptr<Core> Core::Alive(const std::weak_ptr<Core>& weak) {
  if (auto core = weak.lock()) return core;
  throw NodeClosed();
}

std::shared_ptr<Core> Core::Start(NodeOptions options) {
  feeds::InstallBuiltins();
  auto core = std::make_shared<Core>(std::move(options));
  core->SetRoot(MakeRoot(*core), RootPermissions());
  calls::NodeContext& context = *core->context_;
  core->resolver_ = std::make_shared<Resolver>(core, context);
  context.scheduler().Start();
  // An executor's thread must be known before its first blocking send, to run calls that come back.
  if (context.options().executor) context.Execute([] {});
  FinishOnewayCallsAtExit(core);
  return core;
}

Core::Core(NodeOptions options)
    : context_(std::make_shared<calls::NodeContext>(std::move(options))) {}

void Core::SetRoot(Ref root, const calls::Permissions& permissions) {
  context_->membrane().SetRoot(root, permissions);
  own_directory_ = calls::NamedRoute::ForObject(*context_, "this node", root);
  sessions_.SetRoot(std::move(root));
}

void Core::ActAsBroker(Ref root, const calls::Permissions& permissions) {
  SetRoot(std::move(root), permissions);
  context_->membrane().BecomeBroker();
}

void Core::Connect(std::vector<io::Address> addresses) {
  // How long a neighbour has to find a broker that has restarted.
  static constexpr std::chrono::seconds kNeighbourPatience{5};
  Uplink::Events events;
  events.opening = [this](Session& session) {
    emitter_.OnConnected(session.RootProxy(), session.peer().applies_policy);
  };
  events.opened = [this, again = false](Session& /*session*/) mutable {
    resolver_->OnConnected();
    if (!std::exchange(again, true)) return;
    publisher_.RestoreSoon();
    neighbours_.Reconsider(kNeighbourPatience);
  };
  events.lost = [this] { emitter_.OnDisconnected(); };
  events.introduced = [this](const wire::Introduce& introduction, io::Descriptor socket) {
    neighbours_.Add(introduction, std::move(socket));
  };
  context_->oneway_calls().WhenLost([weak = weak_from_this()](const calls::Call& call) {
    if (const auto self = weak.lock()) self->emitter_.OnLost(call);
  });
  uplink_ = std::make_shared<Uplink>(*this, std::move(addresses), context_->options(), events);
  const Result<Ref> first = Try([this] { return uplink_->Root(); });
  if (!first.ok() && !Uplink::IsTransient(first.error())) throw Error(first.error());
}

void Core::Listen() {
  RunOnIoThread([this] { acceptor_.Start(); });
}

Ref Core::Directory() {
  if (context_->closing()) throw NodeClosed();
  return uplink_ != nullptr ? uplink_->Root() : own_directory_;
}

void Core::WithDirectory(std::function<void(Result<Ref>)> done) {
  if (context_->closing()) return done(NodeClosed());
  uplink_ != nullptr ? uplink_->WithRoot(std::move(done)) : done(own_directory_);
}

Ref Core::DirectoryIfConnected() {
  if (uplink_ != nullptr) return uplink_->RootIfConnected();
  return has_broker() ? own_directory_ : nullptr;
}

void Core::RunOnIoThread(const std::function<void()>& function) {
  std::atomic<bool> finished = false;
  context_->scheduler().RunOnIoThread([&function, &finished, self = shared_from_this()] {
    function();
    finished = true;
    self->progress_.Notify();
  });
  progress_.WaitUntil(context_->scheduler(), [&] { return finished.load(); });
}

bool Core::FinishOnewayCalls() {
  // Heartbeats alone come to less than this.
  constexpr std::int64_t kLeastProgress = 1024;
  calls::OnewayCalls& oneway = context_->oneway_calls();
  const std::vector<Ref> sinks = feeds::FlushFeeds(*context_);
  if (!oneway.any_unfinished() && sinks.empty()) return true;
  const SessionSet::List sessions = sessions_.All();
  const auto delivered = [&sessions] {
    std::int64_t bytes = 0;
    for (const auto& session : sessions) bytes += session->BytesDelivered();
    return bytes;
  };
  const Clock::duration patience = context_->options().drain_timeout.duration();
  for (std::int64_t before = delivered(); patience > Clock::duration::zero();) {
    const Result<void> arrived =
        Try([&] { oneway.AwaitDelivery(io::Now() + patience, {}, sinks); });
    if (arrived.ok()) return true;
    const std::int64_t now = delivered();
    // It can fall, as a Unix socket counts its own overhead among the bytes under way.
    if (now - std::exchange(before, now) >= kLeastProgress) continue;
    io::LogWarning(arrived.error().message() + ", and nothing has moved for drain_timeout");
    break;
  }
  return false;
}

void Core::Close() {
  if (context_->forked()) {
    // Its threads are not here to be joined, and its locks may be held.
    [[maybe_unused]] static std::atomic<const void*> abandoned;
    abandoned = new std::shared_ptr(shared_from_this());
    return;
  }
  const io::Thread& thread = io::Thread::Current();
  const calls::Call* served = calls::Call::Current();
  const bool from_within = thread.worker_of == &context_->scheduler() ||
                           thread.doing_io_for != nullptr ||
                           (served != nullptr && &served->node() == context_.get());
  if (close_begun_.exchange(true)) {
    if (from_within || closer_ == &thread) return;
    progress_.WaitUntil(context_->scheduler(), [this] { return shut_down_.load(); });
    return;
  }
  if (!from_within) return Shutdown();
  try {
    io::Environment::Current().StartThread([self = shared_from_this()] { self->Shutdown(); });
  } catch (const std::system_error&) {
    close_begun_ = false;
    throw;
  }
}

void Core::Shutdown() {
  closer_ = &io::Thread::Current();
  const Handle announce([this] {
    shut_down_ = true;
    progress_.Notify();
  });
  // First, while a call that is refused can still find its name's new owner.
  const bool oneway_calls_arrived = FinishOnewayCalls();

  context_->BeginClosing();
  name_waiters_->Close();
  const Clock::duration patience = context_->options().drain_timeout.duration();
  const Clock::time_point deadline = io::Now() + patience;
  // Names go next, so that a call that is refused finds its way to a successor or a replica.
  publisher_.WithdrawAll(deadline);
  RunOnIoThread([this] {
    acceptor_.Close();
    if (uplink_ != nullptr) uplink_->Close();
    for (const auto& session : sessions_.All()) session->RefuseNewCalls();
  });
  const bool drained = AwaitSessions(deadline, [](const SessionStats& stats) {
    return stats.unanswered_received == 0 && stats.unsent_calls == 0;
  });
  if (!drained && patience > Clock::duration::zero())
    io::LogWarning("closing with calls still unfinished after drain_timeout");
  // The methods that have just finished may have sent more.
  if (oneway_calls_arrived && FinishOnewayCalls()) context_->oneway_calls().ExpectNoAnswers();
  feeds::FinishFeeds(*context_);
  context_->Abandon();

  EndSessions(deadline);
  feeds::AwaitProducers(*context_, io::Now() + patience);
  sessions_.StopSchedulers(patience);
  publisher_.Clear();
  finder_.Clear();
  proto::Buffer::FreeSpares(proto::Buffer::Spares::kAll);
  io::LogFlush();
}

void Core::EndSessions(Clock::time_point deadline) {
  // Closing a socket with input unread can destroy its output, so the peer hangs up first. One that
  // has been sent everything gets only a short time for that.
  constexpr std::chrono::milliseconds kHangUpTime{100};
  const auto never = [](const SessionStats& /*stats*/) { return false; };
  for (const auto& session : sessions_.All()) session->SayGoodbye();
  for (bool flushed = false; !flushed;) {
    flushed = io::HasPassed(deadline) || std::ranges::all_of(sessions_.All(), [](const auto& one) {
                return one->Stats().flushed;
              });
    AwaitSessions(io::Now() + kHangUpTime, never);
  }
  for (const auto& session : sessions_.All())
    session->Cut(Error(Code::kPeerLost, "this node was closed"));
  calls::Connections& connections = context_->connections();
  connections.changed().WaitUntil(context_->scheduler(), [&] { return connections.empty(); });
}

bool Core::AwaitSessions(io::Deadline deadline, bool (*done)(const SessionStats&)) {
  SessionSet::List waiting = sessions_.All();
  const auto all_done = [&] {
    while (!waiting.empty() && (waiting.back()->ended() || done(waiting.back()->Stats())))
      waiting.pop_back();
    return waiting.empty();
  };
  return context_->connections().changed().WaitUntil(context_->scheduler(), all_done, deadline);
}

}  // namespace objwire::nodes
