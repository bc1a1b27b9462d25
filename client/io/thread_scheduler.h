// The Scheduler on real threads and sockets. Its threads take turns at being the I/O thread, so
// that the usual call wakes none of them:
//  - A worker gives up the I/O, runs the task that it has just read, and takes the I/O again.
//  - A thread that waits for an answer takes the I/O if it is free, and reads the answer itself.
//    It runs no unrelated task: on finding one it leaves the I/O to a worker.
//  - If nobody has the I/O for a millisecond, the watchdog sends a worker to take it. So a method
//    that blocks holds up neither heartbeats nor other objects. The watchdog sleeps while the I/O
//    thread does.
//  - The last worker that the limit allows only does I/O.
#pragma once

#include "objwire/client/io/reactor.h"
#include "objwire/client/io/socket_network.h"
#include "objwire/client/io/worker_pool.h"

namespace objwire::io {

class ThreadScheduler final : public Scheduler, private WorkerPool::Owner {
 public:
  explicit ThreadScheduler(std::size_t max_running);

  void Start() override;
  void Stop(Clock::duration patience) override;
  void PostTask(Task* task) override;
  void Spawn(std::function<void()> function) override;
  bool FlushSoon(std::shared_ptr<Flushable> output) override;
  bool InBatch(const Thread& thread) const override {
    return thread.doing_io_for == this ||
           (thread.worker_of == this && !io_taken_.load(std::memory_order_relaxed));
  }
  Network& network() override { return network_; }
  Timers& timers() override { return reactor_.timers(); }
  std::span<char> read_buffer() override { return reactor_.read_buffer(); }
  void StartPolling(PolledRing* ring) override { reactor_.StartPolling(ring); }
  void StopPolling(PolledRing* ring) override { reactor_.StopPolling(ring); }
  void DropOnWorker(Ref last) override { garbage_.push_back(std::move(last)); }

 private:
  void PostHandler(std::function<void()> handler) override {
    reactor_.PostHandler(std::move(handler));
  }
  void Block(Thread& thread, Condition done, Deadline deadline) override;

  void Work() override;
  void OnSpareWorker() override { reactor_.Interrupt(); }
  std::shared_ptr<void> KeepAlive() override { return shared_from_this(); }

  bool TakeIo(Thread& thread);
  void GiveUpIo(Thread& thread);
  void RunWatchdog();

  // The rest is for the I/O thread.
  // True once `done()`; false if a worker is needed instead.
  bool DoIoUntil(Thread& thread, Condition done, Deadline deadline);
  // Returns after some input, or when `ready()`, or at the deadline.
  void AwaitInput(Thread& thread, Condition ready, Deadline deadline);
  bool HasTask();
  // Makes a task of what DropOnWorker was given.
  void CollectGarbage();

  Reactor reactor_;
  SocketNetwork network_{*this, reactor_};
  WorkerPool workers_;

  std::atomic<bool> io_taken_{false};
  std::atomic<bool> stopping_{false};
  // The threads that are in Block while another thread does the I/O.
  std::atomic<int> waiters_{0};
  std::atomic<Thread*> last_waiter_{nullptr};
  std::atomic<bool> waiter_wants_io_{false};

  // The I/O thread's.
  TaskQueue tasks_;
  std::vector<Ref> garbage_;

  SpinLock inbox_lock_;
  TaskQueue inbox_ OBJWIRE_GUARDED_BY(inbox_lock_);  // What other threads have posted.
  bool stopped_ OBJWIRE_GUARDED_BY(inbox_lock_) = false;
  std::atomic<bool> has_inbox_{false};

  std::thread watchdog_;
  Mutex watchdog_mutex_;
  ConditionVariable watchdog_wakeup_;
  std::atomic<bool> watchdog_asleep_{false};
};

}  // namespace objwire::io
