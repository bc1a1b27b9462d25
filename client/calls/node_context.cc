#include "objwire/client/calls/node_context.h"

#include <algorithm>

#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

PeerLimits WithDefaultBytes(const NodeOptions& options) {
  PeerLimits limits = options.per_peer;
  if (!limits.bytes) limits.bytes = std::max(std::size_t{1} << 30, 8 * options.max_message_bytes);
  return limits;
}

}  // namespace

NodeContext::NodeContext(NodeOptions options)
    : options_(std::move(options)),
      scheduler_(io::Environment::Current().MakeScheduler(options_.max_threads)),
      accounts_(WithDefaultBytes(options_)) {
  if (options_.max_message_bytes > (std::size_t{1} << 30))
    throw Error(Code::kMisuse, "max_message_bytes may be at most 1 GiB");
  if (options_.silence_timeout.duration() == Clock::duration::zero())
    throw Error(Code::kMisuse, "silence_timeout must be above zero");
}

void NodeContext::ThrowIfForked() const {
  if (forked())
    throw Error(Code::kGone, "this node belongs to the parent process; connect again after fork");
}

Clock::time_point NodeContext::Deadline() const {
  if (const io::Deadline& scoped = CallScope::context().deadline) return *scoped;
  const Clock::duration timeout = options_.call_timeout.duration();
  return (timeout > std::chrono::seconds(5) ? io::CoarseNow() : io::Now()) + timeout;
}

void NodeContext::Execute(std::function<void()> function) {
  if (!options_.executor) return scheduler_->PostForProgram(std::move(function));
  scheduler_->PostForProgram([self = shared_from_this(), function = std::move(function)] {
    self->options_.executor([node = std::weak_ptr(self), function] {
      if (const auto alive = node.lock()) {
        io::Thread::Current().executor_of = &alive->scheduler();
        alive->executor_has_run_ = true;
      }
      if (const Result<void> result = Try(function); !result.ok())
        io::LogWarning("a callback threw: " + result.error().message());
    });
  });
}

void NodeContext::Revoke(const Ref& object) {
  connections_.Revoke(object);
  membrane_.Revoke(object);
}

void NodeContext::ShedSoon(const std::shared_ptr<access::Account>& account) {
  if (account->shedding.exchange(true)) return;
  scheduler_->RunOnIoThread([self = shared_from_this(), account] {
    self->connections_.Shed(*account);
    account->shedding = false;
  });
}

void NodeContext::Abandon() {
  abandoned_ = true;
  deadlines_.Stop();
}

}  // namespace objwire::calls
