#include "objwire/client/node/uplink.h"

#include "objwire/client/io/log.h"
#include "objwire/client/node/awaited.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {
namespace {

void ThrowIfCancelled() {
  if (const auto* check = io::Thread::Current().while_waiting) (*check)();
  if (CallScope::StopToken().stop_requested())
    throw Error(Code::kCancelled, "the wait was cancelled");
}

}  // namespace

Uplink::Uplink(Core& core, std::vector<io::Address> addresses, NodeOptions options, Events events)
    : core_(core),
      addresses_(std::move(addresses)),
      options_(std::move(options)),
      events_(std::move(events)) {
  for (const io::Address& address : addresses_) {
    if (address.scheme == io::Address::Scheme::kTls && !tls_)
      tls_.emplace(options_.ca_file, options_.certificate_file, io::TlsContext::Side::kClient);
  }
}

bool Uplink::IsTransient(const Error& error) {
  const Code code = error.code();
  return code == Code::kPeerLost || code == Code::kDeadline ||
         code == (error.remote() ? Code::kGone : Code::kUnreachable);
}

void Uplink::Later(std::function<void()> step, Clock::duration delay) {
  core_.context().scheduler().RunOnIoThread(
      [core = core_.shared_from_this(), self = shared_from_this(), step = std::move(step)] {
        step();
      },
      delay);
}

Ref Uplink::Root() {
  if (Ref root = RootIfConnected()) return root;
  calls::NodeContext& context = core_.context();
  if (auto root =
          AwaitRef(context, context.Deadline(), [this](auto done) { WithRoot(std::move(done)); }))
    return std::move(*root).value();
  ThrowIfCancelled();
  throw Error(Code::kDeadline,
              "the deadline passed while connecting to " + addresses_.front().ToString());
}

void Uplink::WithRoot(std::function<void(Result<Ref>)> done) {
  io::Lock lock(mutex_);
  const Ref root = root_;
  if (root || closed_) {
    lock.Unlock();
    return root ? done(root) : done(NodeClosed());
  }
  waiting_.push_back(std::move(done));
  const bool is_first = waiting_.size() == 1;
  lock.Unlock();
  if (is_first) Later([this] { BeginRound(); });
}

Ref Uplink::RootIfConnected() {
  const io::Lock lock(mutex_);
  return root_;
}

std::optional<Error> Uplink::failure() {
  const io::Lock lock(mutex_);
  return failure_;
}

void Uplink::BeginRound() {
  if (trying_ || closed_ || RootIfConnected()) return;
  trying_ = true;
  round_failure_.reset();
  Dial(0);
}

void Uplink::Dial(std::size_t index) {
  if (closed_) return;
  if (index == addresses_.size()) {
    EndRound(nullptr, round_failure_);
    return RetryLater();
  }
  const auto connected = [this, self = shared_from_this(), index](Result<io::Descriptor> socket) {
    if (!socket.ok()) return Failed(index, socket.error());
    const io::Address& address = addresses_[(first_ + index) % addresses_.size()];
    const auto tls = Try([&] {
      return address.scheme == io::Address::Scheme::kTls ? tls_->Connect(address.place) : nullptr;
    });
    if (!tls.ok()) return Failed(index, tls.error());
    const auto was_open = std::make_shared<bool>(false);
    const auto opened = [this, was_open](session::Session& session) {
      *was_open = true;
      Opened(session);
    };
    const auto ended = [this, self, index, was_open](session::Session& session,
                                                     const Error& reason) {
      if (*was_open) {
        first_ += index + 1;
        return Lost(session, reason);
      }
      Failed(index, Error(reason)
                        .With(reason.code() == Code::kPeerLost ? Code::kUnreachable : reason.code())
                        .Within("cannot join " + session.name()));
    };
    const auto admit = [](session::Session& /*session*/, const wire::Hello& hello) {
      return session::Login::OfBroker(hello);
    };
    const bool takes_sockets = options_.direct && address.scheme == io::Address::Scheme::kUnix;
    const auto session = Try([&] {
      return core_.sessions().Make(
          std::move(socket).value(), tls.value(),
          {.name = address.ToString(),
           .speaks_first = true,
           .token = options_.token,
           .shares_memory = options_.shared_memory && address.scheme == io::Address::Scheme::kUnix,
           .admit = admit,
           .opened = opened,
           .ended = ended,
           .reports_failure = true,
           .introduced = takes_sockets ? events_.introduced : nullptr});
    });
    if (!session.ok())
      return Failed(index, Error(session.error()).With(Code::kUnreachable).With(Ran::kNo));
    if (session.value() != nullptr) session.value()->Run();
  };
  cancel_dial_ = core_.context().scheduler().network().Dial(
      addresses_[(first_ + index) % addresses_.size()], options_.insecure,
      options_.connect_timeout.duration(), connected);
}

void Uplink::Failed(std::size_t index, const Error& error) {
  if (!round_failure_ || (IsTransient(*round_failure_) && !IsTransient(error)))
    round_failure_ = error;
  Later([this, index] { Dial(index + 1); });
}

void Uplink::Opened(session::Session& session) {
  if (closed_) return session.Cut(Error(Code::kPeerLost, "the connection is no longer wanted"));
  connected_at_ = io::Now();
  if (events_.opening) events_.opening(session);
  EndRound(session.RootProxy(), std::nullopt);
  events_.opened(session);
}

void Uplink::Lost(session::Session& session, const Error& reason) {
  if (events_.lost) events_.lost();
  if (closed_) return;
  (reason.code() == Code::kPeerLost ? io::LogInfo : io::LogWarning)(
      "lost " + session.name() + " (" + reason.message() + "); trying again");
  Ref lost;
  {
    const io::Lock lock(mutex_);
    lost = std::move(root_);
  }
  // A broker that drops each connection at once must not be called in a tight loop.
  if (io::Now() - connected_at_ > std::chrono::seconds(1)) backoff_.Reset();
  RetryLater();
}

void Uplink::EndRound(Ref root, std::optional<Error> failure) {
  trying_ = false;
  const Result<Ref> outcome = failure ? Result<Ref>(*failure) : Result<Ref>(root);
  io::Lock lock(mutex_);
  std::swap(root_, root);
  failure_ = std::move(failure);
  const auto waiting = std::exchange(waiting_, {});
  lock.Unlock();
  for (const auto& done : waiting) done(outcome);
}

void Uplink::RetryLater() {
  if (std::exchange(retry_planned_, true)) return;
  Later(
      [this] {
        retry_planned_ = false;
        BeginRound();
      },
      backoff_.Next());
}

void Uplink::Close() {
  closed_ = true;
  if (cancel_dial_) cancel_dial_();
  EndRound(nullptr, NodeClosed());
}

void UntilBrokerAnswers(calls::NodeContext& context, const std::function<void()>& attempt,
                        std::optional<Code> also) {
  const Clock::time_point deadline = context.Deadline();
  const CallScope scope({.timeout = deadline - io::Now()});
  const std::stop_token stop = CallScope::StopToken();
  for (io::Backoff backoff;;) {
    const Result<void> result = Try(attempt);
    if (result.ok()) return;
    const Error& error = result.error();
    if (!Uplink::IsTransient(error) && error.code() != Code::kNoSuchName && error.code() != also)
      throw Error(error);
    const Clock::duration delay =
        std::min<Clock::duration>(backoff.Next(), std::chrono::milliseconds(200));
    io::Signal().WaitUntil(
        context.scheduler(), [] { return false; }, std::min(deadline, io::Now() + delay), stop);
    ThrowIfCancelled();
    if (io::Now() >= deadline)
      throw Error(error)
          .Within("the deadline passed")
          .With(error.code() == Code::kUnreachable ? Code::kUnreachable : Code::kDeadline);
  }
}

}  // namespace objwire::nodes
