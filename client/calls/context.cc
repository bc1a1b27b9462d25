#include "objwire/client/calls/context.h"

#include <algorithm>

#include "objwire/client/calls/guard.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {

namespace {

PeerLimits WithRoomForMessages(const NodeOptions& options) {
  PeerLimits limits = options.per_peer;
  if (!limits.bytes) limits.bytes = std::max(std::size_t{1} << 30, 8 * options.max_message_bytes);
  return limits;
}

}  // namespace

Context::Context(NodeOptions options)
    : options_(std::move(options)),
      scheduler_(std::make_shared<io::Scheduler>(options_.max_threads)),
      accounts_(WithRoomForMessages(options_)),
      guards_(std::make_unique<GuardTable>()) {
  if (options_.max_message_bytes > (std::size_t{1} << 30))
    throw Error(Code::kMisuse, "max_message_bytes may be at most 1 GiB");
  if (options_.silence_timeout.duration() == Clock::duration::zero())
    throw Error(Code::kMisuse, "silence_timeout must be above zero");
}

Context::~Context() = default;

void Context::ThrowIfForked() const {
  if (forked())
    throw Error(Code::kGone, "this node belongs to the parent process; connect again after fork");
}

Clock::time_point Context::Deadline() const {
  const Clock::time_point scoped = CallScope::Deadline();
  if (scoped != CallScope::kNoDeadline) return scoped;
  const Clock::duration timeout = options_.call_timeout.duration();
  return (timeout > std::chrono::seconds(5) ? io::CoarseNow() : Clock::now()) + timeout;
}

void Context::Execute(std::function<void()> function) {
  if (!options_.executor) return scheduler_->Post(std::move(function));
  scheduler_->Post([self = shared_from_this(), function = std::move(function)] {
    self->options_.executor([scheduler = self->scheduler_.get(), function] {
      io::Thread::Current().executor_of = scheduler;
      if (const Result<void> result = Try(function); !result.ok())
        io::LogWarning("a callback threw: " + result.error().message());
    });
  });
}

void Context::KeepDeadline(CallPtr call) {
  if (call->origin != nullptr || call->deadline == CallScope::kNoDeadline) return;
  const std::lock_guard lock(timed_mutex_);
  if (abandoned()) return;
  timed_.push_back(std::move(call));
  if (!std::exchange(sweeping_, true))
    scheduler_->Lead([self = shared_from_this()] { self->Sweep(); });
}

void Context::Abandon() {
  std::vector<CallPtr> calls;
  const std::lock_guard lock(timed_mutex_);
  abandoned_ = true;
  calls.swap(timed_);
}

void Context::Sweep() {
  std::vector<CallPtr> calls;
  {
    const std::lock_guard lock(timed_mutex_);
    calls.swap(timed_);
  }
  const Clock::time_point now = Clock::now();
  std::erase_if(calls, [now](const CallPtr& call) {
    if (call->deadline <= now) call->Interrupt(Code::kDeadline);
    return call->done();
  });
  // Between sweeps the handler holds the calls, so that stopping the scheduler lets them go.
  const std::lock_guard lock(timed_mutex_);
  sweeping_ = !calls.empty() || !timed_.empty();
  if (!sweeping_) return;
  const auto pause = std::chrono::milliseconds(5) + std::chrono::microseconds(calls.size());
  scheduler_->Lead(
      [self = shared_from_this(), calls = std::move(calls)] {
        {
          const std::lock_guard lock(self->timed_mutex_);
          self->timed_.insert(self->timed_.end(), calls.begin(), calls.end());
        }
        self->Sweep();
      },
      pause);
}

void Context::AddWaiter(io::Thread& thread) {
  const std::lock_guard lock(waiters_lock_);
  waiters_.push_back(&thread);
  has_waiters_.store(true, std::memory_order_relaxed);
}

void Context::RemoveWaiter(io::Thread& thread) {
  const std::lock_guard lock(waiters_lock_);
  waiters_.erase(std::find(waiters_.rbegin(), waiters_.rend(), &thread).base() - 1);
  has_waiters_.store(!waiters_.empty(), std::memory_order_relaxed);
}

io::Thread* Context::FindWaiter(std::uint64_t chain) {
  if (chain == 0 || !has_waiters_.load(std::memory_order_relaxed)) return nullptr;
  const std::lock_guard lock(waiters_lock_);
  const auto innermost =
      std::find_if(waiters_.rbegin(), waiters_.rend(),
                   [chain](io::Thread* thread) { return thread->chain() == chain; });
  return innermost != waiters_.rend() ? *innermost : nullptr;
}

void Context::NoteRoom() {
  ++room_changes_;
  std::unique_lock lock(waiters_lock_);
  const std::vector<io::Thread*> threads = wanting_room_;
  lock.unlock();
  for (io::Thread* thread : threads) thread->Wake();
}

bool Context::AwaitRoom(std::uint64_t seen, Clock::time_point deadline,
                        const std::stop_token& stop) {
  io::Thread& thread = io::Thread::Current();
  {
    const std::lock_guard lock(waiters_lock_);
    wanting_room_.push_back(&thread);
  }
  const Handle leave([this, &thread] {
    const std::lock_guard lock(waiters_lock_);
    std::erase(wanting_room_, &thread);
  });
  const std::stop_callback wake(stop, [&thread] { thread.Wake(); });
  scheduler_->WaitUntil([&] { return room_changes_ != seen || stop.stop_requested(); }, deadline);
  return room_changes_ != seen && Clock::now() < deadline;
}

}  // namespace objwire::calls
