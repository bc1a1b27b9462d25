// The Scheduler on real threads and sockets. Its threads take turns at being the I/O thread, so
// that the usual call wakes none of them:
//  - A worker gives up the I/O, runs the task that it has just read, and takes the I/O again.
//  - Before a task that is likely to take long, it wakes another worker to go on meanwhile. So it
//    does before a brief one, if more work is waiting and a core is free. pace.h has the terms.
//  - A thread that calls again and again takes the I/O, and reads its answers itself. It runs no
//    unrelated task. After what looks like its last call for now, it leaves the I/O to a worker.
//  - Where one of these guesses was wrong, the Watchdog sends a worker within two milliseconds.
#pragma once

#include "objwire/client/io/cpus.h"
#include "objwire/client/io/reactor.h"
#include "objwire/client/io/ready_tasks.h"
#include "objwire/client/io/socket_network.h"
#include "objwire/client/io/watchdog.h"
#include "objwire/client/io/worker_pool.h"

namespace objwire::io {

class ThreadScheduler final : public Scheduler, private WorkerPool::Owner {
 public:
  ThreadScheduler(std::size_t max_running, Cpus cpus);

  void Start() override;
  void Stop(Clock::duration patience) override;
  void PostTask(Task* task) override;
  void Spawn(std::function<void()> function) override;
  bool FlushSoon(std::shared_ptr<Flushable> output) override;
  bool InBatch(const Thread& thread) const override {
    return thread.doing_io_for == this ||
           (thread.in_batch_of == this && !io_taken_.load(std::memory_order_relaxed));
  }
  void EnsureIoThread() override {
    if (!io_taken_) workers_.WakeWorker();
  }
  Network& network() override { return network_; }
  Timers& timers() override { return reactor_.timers(); }
  std::span<char> read_buffer() override { return reactor_.read_buffer(); }
  void StartPolling(PolledRing* ring) override { reactor_.StartPolling(ring); }
  void StopPolling(PolledRing* ring) override { reactor_.StopPolling(ring); }
  void DropOnWorker(Ref last) override { garbage_.push_back(std::move(last)); }

 private:
  static constexpr std::uint32_t kNoKind = UINT32_MAX;

  void PostHandler(std::function<void()> handler) override {
    reactor_.PostHandler(std::move(handler));
  }
  void Block(Thread& thread, Condition done, Deadline deadline) override;

  void Work() override;
  void OnWithinLimit() override { reactor_.Interrupt(); }
  std::shared_ptr<void> KeepAlive() override { return shared_from_this(); }

  bool TakeIo(Thread& thread);
  void GiveUpIo(Thread& thread);
  void OnIoNeglected();

  Pace PaceOf(const Task& task) const;

  // The rest is for the I/O thread. These three return false if it has ceased to be that.
  bool RunQuick(Thread& thread, Task* task);
  bool RunSlow(Thread& thread, Task* task, Pace pace);
  bool AwaitWork(Thread& thread);
  // True once `done()`; false if a worker is needed instead.
  bool DoIoUntil(Thread& thread, Condition done, Deadline deadline);
  // Returns after some input, or when `ready()`, or at the deadline.
  void AwaitInput(Thread& thread, Condition ready, Deadline deadline, Reactor::Awaiting awaiting);
  ReadyTasks& Tasks();
  // Makes a task of what DropOnWorker was given.
  void CollectGarbage();

  const std::size_t cores_;
  Reactor reactor_;
  SocketNetwork network_{*this, reactor_};
  WorkerPool workers_;

  std::atomic<bool> io_taken_{false};
  std::atomic<bool> stopping_{false};
  // That of the quick task whose worker has given up the I/O, and will take it again.
  std::atomic<std::uint32_t> running_kind_{kNoKind};
  // Quick tasks tend to block together, as when a bus stalls. So after one has, all count as long
  // until this many have ended.
  std::atomic<int> tasks_in_doubt_{0};
  std::atomic<std::size_t> brief_running_{0};  // Tasks of that pace.
  // The threads that are in Block while another thread does the I/O.
  std::atomic<int> waiters_{0};
  std::atomic<Thread*> last_waiter_{nullptr};
  std::atomic<bool> waiter_wants_io_{false};
  Watchdog watchdog_{reactor_, io_taken_};

  // The I/O thread's.
  ReadyTasks tasks_;
  std::vector<Ref> garbage_;
  unsigned slow_tasks_ = 0;
  unsigned quick_tasks_ = 0;      // All so far.
  unsigned since_last_poll_ = 0;  // Of those.
  bool behind_ = false;           // Input was waiting when the last slow task ended.

  SpinLock inbox_lock_;
  TaskQueue inbox_ OBJWIRE_GUARDED_BY(inbox_lock_);  // What other threads have posted.
  bool stopped_ OBJWIRE_GUARDED_BY(inbox_lock_) = false;
  std::atomic<bool> has_inbox_{false};
};

}  // namespace objwire::io
