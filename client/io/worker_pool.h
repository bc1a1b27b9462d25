// A ThreadScheduler's threads: workers, which come and go as they are needed, and helpers, which
// run one function each.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "objwire/client/io/locks.h"

namespace objwire::io {

// For a thread that never runs the program's code. It takes no signals that are sent to the
// process. Throws std::system_error.
std::thread StartLibraryThread(const char* name, std::function<void()> body);

// Thread-safe.
class WorkerPool {
 public:
  class Owner {
   public:
    // What a worker does each time that it is woken.
    virtual void Work() = 0;
    // within_limit() has become true.
    virtual void OnWithinLimit() = 0;
    // Each thread holds this, so that one which is stuck can outlive Stop.
    virtual std::shared_ptr<void> KeepAlive() = 0;

   protected:
    ~Owner() = default;
  };

  // Workers have the signal mask that this thread has now, as any thread that the program started
  // here would. So has a process that a method starts.
  WorkerPool(Owner& owner, std::size_t limit);

  // Has one idle or new worker call Work. Calls that come before it has begun count as one.
  void WakeWorker();
  // Whether at most `limit` workers are at work. The few beyond that are for the I/O and the node's
  // own work.
  bool within_limit() const { return within_limit_.load(); }
  // False if no thread could be started for `function`.
  bool StartHelper(const std::function<void()>& function);
  // Waits for the threads to end, and leaves behind those that outlast `patience`.
  void Stop(Clock::duration patience);

 private:
  using Threads = std::list<std::thread>;

  struct Worker {
    ConditionVariable wakeup;
    bool wanted = true;  // The pool's mutex guards it.
  };

  void RunWorker(const std::shared_ptr<Worker>& self);
  // A thread's last act. It joins those that left before it.
  void Retire() OBJWIRE_EXCLUDES(mutex_);

  Owner& owner_;
  const std::size_t limit_;
  sigset_t signal_mask_{};
  std::atomic<bool> within_limit_{true};

  Mutex mutex_;
  ConditionVariable thread_left_;
  Threads running_ OBJWIRE_GUARDED_BY(mutex_);
  Threads retired_ OBJWIRE_GUARDED_BY(mutex_);  // Yet to be joined.
  std::size_t workers_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::size_t at_work_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  // The last to become idle is woken first: its caches are warm, and the others can end.
  std::vector<std::shared_ptr<Worker>> idle_ OBJWIRE_GUARDED_BY(mutex_);
  std::atomic<bool> waking_{false};  // One has been woken, and has yet to begin.
  bool stopping_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::io
