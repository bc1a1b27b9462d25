#include "objwire/client/io/reactor.h"

#include <algorithm>

#include "objwire/client/io/asio.h"

namespace objwire::io {
namespace {

using std::memory_order_relaxed;

// For this many reads after two connections had input in turn, reads are kept small.
constexpr std::uint64_t kCrowdedInputs = 64;

}  // namespace

struct Reactor::Asio {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
  // Making it also has Asio open its descriptors now, and not when there may be none left.
  asio::steady_timer alarm{io};
};

Reactor::Reactor(bool can_poll)
    : asio_(std::make_unique<Asio>()),
      can_poll_(can_poll),
      read_buffer_(std::make_unique_for_overwrite<char[]>(kReadBufferBytes)) {}

Reactor::~Reactor() = default;

asio::io_context& Reactor::io() const { return asio_->io; }

void Reactor::SetAlarm(Clock::time_point time) {
  asio_->alarm.expires_at(time);
  asio_->alarm.async_wait([this](asio::error_code replaced) {
    if (!replaced) timers_.RunDue();
  });
}

void Reactor::PostHandler(std::function<void()> handler) {
  const Lock lock(lock_);
  if (!stopped_) asio::post(asio_->io, std::move(handler));
}

void Reactor::Stop() {
  {
    const Lock lock(lock_);
    stopped_ = true;
  }
  timers_.CancelAll();
  asio_->io.poll();
  timers_.CancelAll();
  FlushAll();
}

bool Reactor::FlushSoon(std::shared_ptr<Flushable> output) {
  const Lock lock(lock_);
  if (stopped_) return false;
  unflushed_.push_back(std::move(output));
  has_unflushed_.store(true, memory_order_relaxed);
  return true;
}

void Reactor::Interrupt() {
  // Always a write, which orders it with the I/O thread's own write before it checks for work.
  if (asleep_.exchange(false)) asio::post(asio_->io, [] {});
}

void Reactor::FlushAll() {
  if (!has_unflushed_.load(memory_order_relaxed)) return;
  {
    const Lock lock(lock_);
    flushing_.swap(unflushed_);
    has_unflushed_.store(false, memory_order_relaxed);
  }
  for (const auto& output : flushing_) output->FlushQueued();
  flushing_.clear();
}

void Reactor::NoteInput(PolledSocket* socket) {
  ++inputs_;
  if (!rings_.empty()) last_socket_input_ = Clock::now();
  if (recent_sockets_[0] == socket) return;
  if (recent_sockets_[0] != nullptr) crowded_until_ = inputs_ + kCrowdedInputs;
  auto* const found = std::find(recent_sockets_.begin(), recent_sockets_.end() - 1, socket);
  std::rotate(recent_sockets_.begin(), found, found + 1);
  recent_sockets_[0] = socket;
}

void Reactor::Forget(PolledSocket* socket) {
  std::ranges::replace(recent_sockets_, socket, nullptr);
}

void Reactor::StartPolling(PolledRing* ring) {
  if (std::ranges::find(rings_, ring, &Ring::ring) == rings_.end()) rings_.push_back({ring});
}

void Reactor::StopPolling(PolledRing* ring) {
  std::erase_if(rings_, [ring](const Ring& polled) { return polled.ring == ring; });
}

void Reactor::RequestWakeUps(Rings which) {
  std::erase_if(rings_, [which](Ring& polled) {
    const bool quiet = !std::exchange(polled.had_input, false);
    return (quiet || which == Rings::kAll) && polled.ring->RequestWakeUp();
  });
}

// For a limited time, as a peer that never stops sending would keep them ready for ever.
void Reactor::RunReadyHandlers() {
  constexpr std::chrono::microseconds kLongest{300};
  if (asio_->io.poll_one() == 0) return;
  const Clock::time_point until = Clock::now() + kLongest;
  while (asio_->io.poll_one() != 0 && Clock::now() < until) {
  }
}

bool Reactor::PollSockets() {
  // One connection is quicker to read than to ask epoll about; several are not.
  constexpr std::uint64_t kPollsPerEpoll = 16;
  const std::uint64_t before = inputs_;
  if (recent_sockets_[0] == nullptr || epoll_found_others_ ||
      ++socket_polls_ % kPollsPerEpoll == 0) {
    const auto recent = recent_sockets_;
    RunReadyHandlers();
    // A socket that was not among the recent ones had to wait for this, and more may be waiting.
    epoll_found_others_ = !std::ranges::is_permutation(recent, recent_sockets_);
  } else {
    for (PolledSocket* socket : recent_sockets_) {
      if (socket != nullptr && socket->Poll()) break;
    }
  }
  return inputs_ != before;
}

bool Reactor::PollRings() {
  bool had_input = false;
  // By index, as reading can end a connection, which removes its ring.
  for (std::size_t i = 0; i < rings_.size(); ++i) {
    PolledRing* const ring = rings_[i].ring;
    if (!ring->Poll()) continue;
    had_input = true;
    ++inputs_;
    if (std::exchange(last_ring_, ring) != ring) crowded_until_ = inputs_ + kCrowdedInputs;
    if (i < rings_.size()) rings_[i].had_input = true;
  }
  return had_input;
}

bool Reactor::PollOnce() {
  const std::uint64_t polls = polls_.load(memory_order_relaxed) + 1;
  polls_.store(polls, memory_order_relaxed);
  if (rings_.empty()) return PollSockets();
  bool had_input = PollRings();
  // A system call costs as much as a call through a ring, so quiet sockets are seldom looked at.
  constexpr std::uint64_t kPollsPerLook = 16;
  constexpr std::chrono::microseconds kQuietSocketGap{50};
  constexpr std::chrono::milliseconds kQuietTime{1};
  if (polls % kPollsPerLook != 0) return had_input;
  const Clock::time_point now = Clock::now();
  if (now - last_socket_input_ < kQuietTime) {
    had_input |= PollSockets();
  } else if (now - last_socket_poll_ >= kQuietSocketGap) {
    last_socket_poll_ = now;
    const std::uint64_t before = inputs_;
    RunReadyHandlers();
    had_input |= inputs_ != before;
  }
  if (now - last_ring_review_ >= kQuietTime) {
    last_ring_review_ = now;
    RequestWakeUps(Rings::kQuiet);
  }
  return had_input;
}

bool Reactor::Spin(Condition ready, Awaiting awaiting) {
  was_instant_ = false;
#ifdef OBJWIRE_NEVER_SPIN  // For measuring what polling gains and costs.
  return false;
#endif
  if (!can_poll_) return false;
  const bool idle = awaiting == Awaiting::kWork;
  if (!(idle ? idle_policy_.ShouldSpin(inputs_, Clock::now) : answer_policy_.ShouldSpin()))
    return false;
  const Spun spun = SpinBriefly(ready);
  idle ? idle_policy_.NoteSpin(spun.time) : answer_policy_.NoteSpin(spun.time);
  return spun.found;
}

Reactor::Spun Reactor::SpinBriefly(Condition ready) {
  // An answer through a ring is usually here before a yield would be back.
  constexpr int kTightPolls = 128;
  const auto shares_core = [](const Ring& polled) { return polled.ring->PeerSharesCore(); };
  const int tight_polls =
      !rings_.empty() && std::ranges::none_of(rings_, shares_core) ? kTightPolls : 0;
  for (int polls = 0; polls < tight_polls && !rings_.empty(); ++polls) {
    was_instant_ = PollOnce() || ready();
    if (was_instant_) return {.found = true};
    FlushAll();
  }
  for (const Clock::time_point began = Clock::now();;) {
    sched_yield();  // The peer may be waiting for this very core.
    const Clock::duration time = Clock::now() - began;
    const bool found = PollOnce() || ready();
    if (found || time > kLongestSpin) return {found, time};
    FlushAll();
  }
}

void Reactor::Sleep(Thread& thread, Condition ready, Deadline deadline) {
  RequestWakeUps(Rings::kAll);
  if (!rings_.empty()) return void(PollOnce());
  polls_.store(polls_.load(memory_order_relaxed) + 1, memory_order_relaxed);
  asleep_.exchange(true);
  if (thread.SleepIn(this)) {
    if (has_unflushed_.load()) {
      RunReadyHandlers();
    } else if (!ready()) {
      deadline ? asio_->io.run_one_until(*deadline) : asio_->io.run_one();
    }
    thread.SleepIn(nullptr);
  }
  asleep_ = false;
}

}  // namespace objwire::io
