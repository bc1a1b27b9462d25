// A node's threads, and which of them does its I/O.
//
// Whoever holds the baton, the leader, reads the sockets and parses frames into tasks. It never
// runs the program's code while it holds the baton, so these follow:
//  - A worker puts the baton down, runs the task that it has just read, and picks the baton up
//    again. No other thread is woken.
//  - A thread that waits for an answer takes the baton if it is free, and reads the answer itself.
//    It runs no unrelated task: on finding one it passes the baton to a worker.
//  - If the baton lies unused for a millisecond, the watchdog sends a worker to take it. So a
//    method that blocks holds up neither heartbeats nor other objects. The watchdog parks while
//    the leader sleeps.
//  - At the thread cap the leader only does I/O.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "objwire/client/io/spin_policy.h"
#include "objwire/client/io/thread.h"

namespace asio {
class io_context;
}

namespace objwire::io {

class Channel {
 public:
  // Reads and parses what has arrived, without blocking; true if there was any. Leader only.
  virtual bool Poll() = 0;
  // For a channel in shared memory; leader only. Doze asks the peer for a bell, on which the
  // channel calls Rouse; it returns false if there is input already.
  virtual bool Doze() = 0;
  virtual bool PeerSharesCore() const = 0;
  // What FlushSoon asked for: writes what is queued, without blocking.
  virtual void FlushQueued() = 0;

 protected:
  ~Channel() = default;
};

// A borrowed predicate.
class Condition {
 public:
  template <class F>
  Condition(const F& function)
      : function_(&function),
        call_([](const void* erased) { return (*static_cast<const F*>(erased))(); }) {}
  bool operator()() const { return call_(function_); }

 private:
  const void* function_;
  bool (*call_)(const void*);
};

// Thread-safe, except where marked.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(std::size_t max_running);
  ~Scheduler();

  void Start();
  // Ends the threads, leaving behind any whose task outlasts `patience`. Tasks then run where they
  // are posted. Close all sockets first, and do not call this from a worker.
  void Stop(Clock::duration patience);

  // Its handlers run under the baton. Only the leader may touch its sockets and timers.
  asio::io_context& io() const { return *io_; }
  // Runs `handler` under the baton, unless the scheduler has stopped.
  void Lead(std::function<void()> handler, Clock::duration delay = {});
  // For a thread that is about to block on a handler, which could otherwise wait for the watchdog.
  void EnsureLeader();

  void Post(Task* task);
  // An exception from `function` is logged.
  void Post(std::function<void()> function, Clock::duration delay = {});

  // Runs `function` on a thread of its own, which the cap does not count. It must not throw.
  void Spawn(std::function<void()> function);

  // Drops a reference, but not under a baton if that could run a destructor of the program's.
  static void Discard(Ref ref);

  // Returns when `done()` or at the deadline. Whoever makes it true must Wake the waiting thread.
  void WaitUntil(Condition done, Clock::time_point deadline = CallScope::kNoDeadline);

  // Whether the calling thread will come back for more work, and so can leave writes to pile up.
  bool InBatch(const Thread& thread) const {
    return thread.leading == this ||
           (thread.serving == this && !baton_.load(std::memory_order_relaxed));
  }
  // Flushes `channel` before the leader next waits. False if the scheduler has stopped.
  bool FlushSoon(std::shared_ptr<Channel> channel);

  // Leader only. The channels that last had input are polled directly while spinning.
  void NoteInput(Channel* channel);
  void Forget(Channel* channel);
  // A channel in shared memory is polled from Rouse until it has been quiet for a while.
  void Rouse(Channel* channel);
  void NoteRingInput(Channel* channel);

  // It is small while several channels have input, so that each gets its share.
  std::span<char> read_buffer() const {
    return {read_buffer_.get(), inputs_ < crowded_until_ ? kFairReadBytes : kReadBufferBytes};
  }

  // Ends the leader's sleep, if it is asleep.
  void Interrupt();

 private:
  static constexpr std::size_t kReadBufferBytes = std::size_t{256} << 10;
  static constexpr std::size_t kFairReadBytes = std::size_t{16} << 10;

  bool TakeBaton(Thread& thread);
  void DropBaton(Thread& thread);
  void Summon();

  void Work();
  void LeadAndRun(Thread& thread);
  // True once `done()`; false if the baton should go to a worker instead.
  bool LeadWhileWaiting(Thread& thread, Condition done, Clock::time_point deadline);
  void RunWatchdog();

  // The rest need the baton.
  bool HasTask();
  void CollectGarbage();
  void FlushAll();
  // Returns after some input, or when `ready()`, or at the deadline.
  void AwaitInput(Thread& thread, Condition ready, Clock::time_point deadline);
  bool Spin(Condition ready);
  bool PollOnce();
  void RunReadyHandlers();
  bool PollSockets();
  // Returns false if one of them has input.
  bool DozeRings(bool all);

  const std::size_t max_threads_;
  const std::unique_ptr<asio::io_context> io_;

  std::atomic<bool> baton_{false};
  std::atomic<bool> asleep_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<std::uint64_t> polls_{0};  // The watchdog's sign of life.
  std::atomic<int> followers_{0};        // Threads that wait while another leads.
  std::atomic<Thread*> last_follower_{nullptr};
  std::atomic<bool> baton_wanted_{false};

  // Guarded by the baton.
  TaskQueue tasks_;
  std::vector<Ref> garbage_;
  std::array<Channel*, 3> hot_{};
  struct Ring {
    Channel* channel;
    bool heard = true;  // Since DozeRings last looked.
  };
  std::vector<Ring> rings_;
  Channel* last_ring_ = nullptr;

  Clock::time_point last_socket_poll_;
  Clock::time_point last_socket_input_;
  Clock::time_point last_ring_review_;
  std::uint64_t socket_polls_ = 0;
  std::uint64_t inputs_ = 0;
  std::uint64_t crowded_until_ = 0;
  bool epoll_paid_ = false;
  SpinPolicy spin_policy_;
  std::vector<std::shared_ptr<Channel>> flushing_;
  const std::unique_ptr<char[]> read_buffer_;

  internal::SpinLock inbox_lock_;
  TaskQueue inbox_;
  std::vector<std::shared_ptr<Channel>> unflushed_;
  bool stopped_ = false;
  std::atomic<bool> has_inbox_{false};
  std::atomic<bool> has_unflushed_{false};

  struct Crew;
  const std::unique_ptr<Crew> crew_;
  std::atomic<bool> can_run_{true};  // Some other thread could take over the I/O.
  std::atomic<bool> watchdog_parked_{false};
};

}  // namespace objwire::io
