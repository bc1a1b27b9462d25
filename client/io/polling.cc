// How a Scheduler's leader writes, polls and sleeps.
#include <algorithm>

#include "objwire/client/io/asio.h"
#include "objwire/client/io/scheduler.h"

namespace objwire::io {

using std::memory_order_relaxed;

bool Scheduler::FlushSoon(std::shared_ptr<Channel> channel) {
  {
    const std::lock_guard lock(inbox_lock_);
    if (stopped_) return false;
    unflushed_.push_back(std::move(channel));
    has_unflushed_.store(true, memory_order_relaxed);
  }
  if (Thread::Current().leading != this) Interrupt();
  return true;
}

void Scheduler::Interrupt() {
  // Always a write, which orders it with the leader's own write before it checks for work.
  if (asleep_.exchange(false)) asio::post(*io_, [] {});
}

void Scheduler::FlushAll() {
  if (!has_unflushed_.load(memory_order_relaxed)) return;
  {
    const std::lock_guard lock(inbox_lock_);
    flushing_.swap(unflushed_);
    has_unflushed_.store(false, memory_order_relaxed);
  }
  for (const auto& channel : flushing_) channel->Flush();
  flushing_.clear();
}

void Scheduler::NoteInput(Channel* channel) {
  ++inputs_;
  if (hot_[0] == channel) return;
  if (hot_[0] != nullptr) crowded_until_ = inputs_ + 64;
  auto* const found = std::find(hot_.begin(), hot_.end() - 1, channel);
  std::rotate(hot_.begin(), found, found + 1);
  hot_[0] = channel;
}

void Scheduler::Forget(Channel* channel) { std::ranges::replace(hot_, channel, nullptr); }

// For a limited time, as a peer that never stops sending would keep them ready for ever.
void Scheduler::RunReadyHandlers() {
  constexpr std::chrono::microseconds kTurn{300};
  if (io_->poll_one() == 0) return;
  for (const auto until = Clock::now() + kTurn; io_->poll_one() != 0 && Clock::now() < until;) {
  }
}

bool Scheduler::PollOnce() {
  // One connection is quicker to read than to ask epoll about; several are not.
  constexpr std::uint64_t kPollsPerEpoll = 16;
  const std::uint64_t polls = polls_.load(memory_order_relaxed) + 1;
  polls_.store(polls, memory_order_relaxed);
  const std::uint64_t before = inputs_;
  if (hot_[0] == nullptr || epoll_paid_ || polls % kPollsPerEpoll == 0) {
    const auto hot = hot_;
    RunReadyHandlers();
    // A channel from outside the hot ones had to wait for this, and others may be waiting too.
    epoll_paid_ = !std::ranges::is_permutation(hot, hot_);
  } else {
    for (std::size_t i = 0; i < hot_.size(); ++i) {
      if (hot_[i] != nullptr && hot_[i]->Poll()) break;
    }
  }
  return inputs_ != before;
}

bool Scheduler::Spin(Condition ready) {
  if (!spin_policy_.ShouldSpin()) return false;
  const Clock::time_point give_up = Clock::now() + SpinPolicy::kBudget;
  for (;;) {
    sched_yield();  // The peer may be waiting for this very core.
    const bool late = Clock::now() > give_up;
    if (PollOnce() || ready()) {
      late ? spin_policy_.Wasted() : spin_policy_.Paid();
      return true;
    }
    if (late) break;
    FlushAll();
  }
  spin_policy_.Wasted();
  return false;
}

void Scheduler::AwaitInput(Thread& thread, Condition ready, Clock::time_point deadline) {
  FlushAll();
  if (Spin(ready)) return;
  CollectGarbage();
  polls_.store(polls_.load(memory_order_relaxed) + 1, memory_order_relaxed);
  asleep_.exchange(true);
  if (thread.SleepIn(this)) {
    if (has_unflushed_.load()) {
      RunReadyHandlers();
    } else if (!ready()) {
      deadline == CallScope::kNoDeadline ? io_->run_one() : io_->run_one_until(deadline);
    }
    thread.SleepIn(nullptr);
  }
  asleep_ = false;
}

}  // namespace objwire::io
