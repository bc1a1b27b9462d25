// How a ThreadScheduler's I/O thread waits for input. It polls for a moment, because waking a
// sleeping core is most of a round trip, and then sleeps in Asio.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "objwire/client/io/scheduler.h"
#include "objwire/client/io/spin_policy.h"

namespace asio {
class io_context;
}

namespace objwire::io {

class PolledSocket {
 public:
  // Reads and parses what has arrived, without blocking; true if there was any.
  virtual bool Poll() = 0;

 protected:
  ~PolledSocket() = default;
};

// For the I/O thread, except where marked.
class Reactor {
 public:
  enum class Awaiting : bool { kAnswer, kWork };

  explicit Reactor(bool can_poll);
  ~Reactor();

  // Any thread may make Asio objects with this, but only the I/O thread may use them.
  asio::io_context& io() const;
  Timers& timers() { return timers_; }
  // It is small while several connections have input, so that each gets its share.
  std::span<char> read_buffer() const {
    return {read_buffer_.get(), inputs_ < crowded_until_ ? kFairReadBytes : kReadBufferBytes};
  }

  // Any thread. The first two are Scheduler's. Interrupt ends the I/O thread's sleep.
  void PostHandler(std::function<void()> handler);
  bool FlushSoon(std::shared_ptr<Flushable> output);
  void Interrupt();
  // Any thread. The first changes for as long as someone is doing the I/O.
  std::uint64_t polls() const { return polls_.load(std::memory_order_relaxed); }
  bool asleep() const { return asleep_; }

  // The sockets that last had input are read directly while polling.
  void NoteInput(PolledSocket* socket);
  void Forget(PolledSocket* socket);
  void StartPolling(PolledRing* ring);
  void StopPolling(PolledRing* ring);

  // Does what FlushSoon was asked to.
  void FlushAll();
  // True if there was input.
  bool PollOnce();
  // Polls until there is input or `ready()`. False if it gave up, or does not pay at present.
  bool Spin(Condition ready, Awaiting awaiting);
  // Whether the last wait was over within a few microseconds.
  bool was_instant() const { return was_instant_; }
  // Until something happens, or the deadline; not at all if `ready()`.
  void Sleep(Thread& thread, Condition ready, Deadline deadline);
  // Runs the handlers that have been posted, takes no more, and drops the timers.
  void Stop();

 private:
  static constexpr std::size_t kReadBufferBytes = std::size_t{256} << 10;
  static constexpr std::size_t kFairReadBytes = std::size_t{16} << 10;

  struct Asio;
  struct Ring {
    PolledRing* ring;
    bool had_input = true;  // Since RequestWakeUps last looked.
  };
  enum class Rings : bool { kQuiet, kAll };

  void SetAlarm(Clock::time_point time);
  void RunReadyHandlers();
  struct Spun {
    bool found = false;
    Clock::duration time{};
  };
  Spun SpinBriefly(Condition ready);
  bool PollSockets();
  bool PollRings();
  // Stops polling those rings, except where one turns out to have input.
  void RequestWakeUps(Rings which);

  const std::unique_ptr<Asio> asio_;
  Timers timers_{[this](Clock::time_point time) { SetAlarm(time); }};
  std::atomic<bool> asleep_{false};
  std::atomic<std::uint64_t> polls_{0};

  std::array<PolledSocket*, 3> recent_sockets_{};
  std::vector<Ring> rings_;
  PolledRing* last_ring_ = nullptr;
  Clock::time_point last_socket_poll_;
  Clock::time_point last_socket_input_;
  Clock::time_point last_ring_review_;
  std::uint64_t socket_polls_ = 0;
  std::uint64_t inputs_ = 0;
  std::uint64_t crowded_until_ = 0;  // A value of `inputs_`.
  bool epoll_found_others_ = false;
  bool was_instant_ = false;
  const bool can_poll_;
  AnswerSpinPolicy answer_policy_;
  IdleSpinPolicy idle_policy_;
  std::vector<std::shared_ptr<Flushable>> flushing_;
  const std::unique_ptr<char[]> read_buffer_;

  SpinLock lock_;
  std::vector<std::shared_ptr<Flushable>> unflushed_ OBJWIRE_GUARDED_BY(lock_);
  bool stopped_ OBJWIRE_GUARDED_BY(lock_) = false;
  std::atomic<bool> has_unflushed_{false};
};

}  // namespace objwire::io
