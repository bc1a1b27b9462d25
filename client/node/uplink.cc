#include "objwire/client/node/uplink.h"

#include "objwire/client/io/log.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {
namespace {

constexpr std::chrono::milliseconds kCancellationCheck{50};

void ThrowIfCancelled() {
  if (const auto* check = io::Thread::Current().while_waiting) (*check)();
  if (CallScope::StopToken().stop_requested())
    throw Error(Code::kCancelled, "the wait was cancelled");
}

}  // namespace

Uplink::Uplink(Core& core, std::vector<io::Address> addresses, NodeOptions options,
               session::LinkEvents events)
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
  core_.context().scheduler().Lead([core = core_.shared_from_this(), self = shared_from_this(),
                                    step = std::move(step)] { step(); },
                                   delay);
}

Ref Uplink::Root() {
  std::unique_lock lock(mutex_);
  if (root_) return root_;
  if (!closed_) {
    const std::uint64_t round = rounds_;
    lock.unlock();
    Later([this] { BeginRound(); });
    core_.context().scheduler().EnsureLeader();
    lock.lock();
    for (const Clock::time_point deadline = core_.context().Deadline();
         !round_ended_.wait_until(lock, std::min(deadline, Clock::now() + kCancellationCheck),
                                  [&] { return rounds_ != round; });
         lock.lock()) {
      lock.unlock();
      ThrowIfCancelled();
      if (Clock::now() >= deadline)
        throw Error(Code::kDeadline,
                    "the deadline passed while connecting to " + addresses_.front().ToString());
    }
  }
  if (root_) return root_;
  throw failure_.value_or(Error(Code::kUnreachable, "the broker closed the connection"));
}

Ref Uplink::RootIfConnected() {
  const std::lock_guard lock(mutex_);
  return root_;
}

std::optional<Error> Uplink::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Uplink::BeginRound() {
  if (trying_ || root_ || closed_) return;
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
    const auto opened = [this, was_open](session::Link& link) {
      *was_open = true;
      Opened(link);
    };
    const auto ended = [this, self, index, was_open](session::Link& link, const Error& reason) {
      if (*was_open) {
        first_ += index + 1;
        return Lost(link, reason);
      }
      Failed(index, Error(reason)
                        .With(reason.code() == Code::kPeerLost ? Code::kUnreachable : reason.code())
                        .Within("cannot join " + link.name()));
    };
    const auto link = Try([&] {
      return core_.MakeLink(
          std::move(socket).value(), tls.value(),
          {.name = address.ToString(),
           .speaks_first = true,
           .token = options_.token,
           .takes_sockets = options_.direct && address.scheme == io::Address::Scheme::kUnix},
          {.opened = opened, .ended = ended, .introduced = events_.introduced});
    });
    if (!link.ok())
      return Failed(index, Error(link.error()).With(Code::kUnreachable).With(Ran::kNo));
    if (link.value() != nullptr) link.value()->Run();
  };
  cancel_dial_ =
      io::Dial(core_.context().scheduler(), addresses_[(first_ + index) % addresses_.size()],
               options_.insecure, options_.connect_timeout.duration(), connected);
}

void Uplink::Failed(std::size_t index, const Error& error) {
  if (!round_failure_ || (IsTransient(*round_failure_) && !IsTransient(error)))
    round_failure_ = error;
  Later([this, index] { Dial(index + 1); });
}

void Uplink::Opened(session::Link& link) {
  if (closed_) return link.Cut(Error(Code::kPeerLost, "the connection is no longer wanted"));
  connected_at_ = Clock::now();
  EndRound(link.RootProxy(), std::nullopt);
  events_.opened(link);
}

void Uplink::Lost(session::Link& link, const Error& reason) {
  if (events_.ended) events_.ended(link, reason);
  if (closed_) return;
  (reason.code() == Code::kPeerLost ? io::LogInfo : io::LogWarning)(
      "lost " + link.name() + " (" + reason.message() + "); trying again");
  Ref lost;
  {
    const std::lock_guard lock(mutex_);
    lost = std::move(root_);
  }
  // A broker that drops each connection at once must not be called in a tight loop.
  if (Clock::now() - connected_at_ > std::chrono::seconds(1)) backoff_.Reset();
  RetryLater();
}

void Uplink::EndRound(Ref root, std::optional<Error> failure) {
  trying_ = false;
  const std::lock_guard lock(mutex_);
  std::swap(root_, root);
  failure_ = std::move(failure);
  ++rounds_;
  round_ended_.notify_all();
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
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  if (cancel_dial_) cancel_dial_();
  EndRound(nullptr, NodeClosed());
}

void UntilBrokerAnswers(calls::Context& context, const std::function<void()>& attempt,
                        std::optional<Code> also) {
  const Clock::time_point deadline = context.Deadline();
  const CallScope scope({.timeout = deadline - Clock::now()});
  const std::stop_token stop = CallScope::StopToken();
  std::mutex mutex;
  std::condition_variable_any pause;
  for (io::Backoff backoff;;) {
    const Result<void> result = Try(attempt);
    if (result.ok()) return;
    const Error& error = result.error();
    if (!Uplink::IsTransient(error) && error.code() != Code::kNoSuchName && error.code() != also)
      throw Error(error);
    std::unique_lock lock(mutex);
    const Clock::duration delay =
        std::min<Clock::duration>(backoff.Next(), std::chrono::milliseconds(200));
    pause.wait_until(lock, stop, std::min(deadline, Clock::now() + delay), [] { return false; });
    ThrowIfCancelled();
    if (Clock::now() >= deadline)
      throw Error(error)
          .Within("the deadline passed")
          .With(error.code() == Code::kUnreachable ? Code::kUnreachable : Code::kDeadline);
  }
}

}  // namespace objwire::nodes
