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
  for (const auto& channel : flushing_) channel->FlushQueued();
  flushing_.clear();
}

void Scheduler::NoteInput(Channel* channel) {
  ++inputs_;
  if (!rings_.empty()) last_socket_input_ = Clock::now();
  if (hot_[0] == channel) return;
  if (hot_[0] != nullptr) crowded_until_ = inputs_ + 64;
  auto* const found = std::find(hot_.begin(), hot_.end() - 1, channel);
  std::rotate(hot_.begin(), found, found + 1);
  hot_[0] = channel;
}

void Scheduler::Rouse(Channel* channel) {
  if (std::ranges::find(rings_, channel, &Ring::channel) == rings_.end())
    rings_.push_back({channel});
}

void Scheduler::NoteRingInput(Channel* channel) {
  ++inputs_;
  if (std::exchange(last_ring_, channel) != channel) crowded_until_ = inputs_ + 64;
}

void Scheduler::Forget(Channel* channel) {
  std::ranges::replace(hot_, channel, nullptr);
  std::erase_if(rings_, [channel](const Ring& ring) { return ring.channel == channel; });
}

bool Scheduler::DozeRings(bool all) {
  std::erase_if(rings_, [all](Ring& ring) {
    return (!std::exchange(ring.heard, false) || all) && ring.channel->Doze();
  });
  return rings_.empty();
}

// For a limited time, as a peer that never stops sending would keep them ready for ever.
void Scheduler::RunReadyHandlers() {
  constexpr std::chrono::microseconds kTurn{300};
  if (io_->poll_one() == 0) return;
  for (const auto until = Clock::now() + kTurn; io_->poll_one() != 0 && Clock::now() < until;) {
  }
}

bool Scheduler::PollSockets() {
  // One connection is quicker to read than to ask epoll about; several are not.
  constexpr std::uint64_t kPollsPerEpoll = 16;
  const std::uint64_t before = inputs_;
  if (hot_[0] == nullptr || epoll_paid_ || ++socket_polls_ % kPollsPerEpoll == 0) {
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

bool Scheduler::PollOnce() {
  const std::uint64_t polls = polls_.load(memory_order_relaxed) + 1;
  polls_.store(polls, memory_order_relaxed);
  if (rings_.empty()) return PollSockets();
  bool heard = false;
  for (std::size_t i = 0; i < rings_.size(); ++i) {
    if (!rings_[i].channel->Poll()) continue;
    heard = true;
    if (i < rings_.size()) rings_[i].heard = true;
  }
  // A system call costs as much as a call through a ring, so quiet sockets are seldom looked at.
  constexpr std::uint64_t kPollsPerLook = 16;
  constexpr std::chrono::microseconds kQuietSocketGap{50};
  constexpr std::chrono::milliseconds kQuietTime{1};
  if (polls % kPollsPerLook != 0) return heard;
  const Clock::time_point now = Clock::now();
  if (now - last_socket_input_ < kQuietTime) {
    heard |= PollSockets();
  } else if (now - last_socket_poll_ >= kQuietSocketGap) {
    last_socket_poll_ = now;
    const std::uint64_t before = inputs_;
    RunReadyHandlers();
    heard |= inputs_ != before;
  }
  if (now - last_ring_review_ >= kQuietTime) {
    last_ring_review_ = now;
    DozeRings(false);
  }
  return heard;
}

bool Scheduler::Spin(Condition ready) {
  if (!spin_policy_.ShouldSpin()) return false;
  // An answer through a ring is usually here before a yield would be back.
  constexpr int kTightPolls = 128;
  const auto shares_core = [](const Ring& ring) { return ring.channel->PeerSharesCore(); };
  const int tight_polls =
      !rings_.empty() && std::ranges::none_of(rings_, shares_core) ? kTightPolls : 0;
  for (int polls = 0; polls < tight_polls && !rings_.empty(); ++polls) {
    if (PollOnce() || ready()) {
      spin_policy_.Paid();
      return true;
    }
    FlushAll();
  }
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
  if (!DozeRings(true)) return void(PollOnce());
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
