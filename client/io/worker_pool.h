// A ThreadScheduler's threads: workers, which come and go as they are needed, and helpers, which
// run one function each.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>

#include "objwire/client/io/locks.h"

namespace objwire::io {

// A thread that leaves the program's signals to the program's own threads. Throws
// std::system_error.
std::thread StartLibraryThread(const char* name, std::function<void()> body);

// Thread-safe.
class WorkerPool {
 public:
  class Owner {
   public:
    // What a worker does each time that it is woken.
    virtual void Work() = 0;
    // has_spare() has become true.
    virtual void OnSpareWorker() = 0;
    // Each thread holds this, so that one which is stuck can outlive Stop.
    virtual std::shared_ptr<void> KeepAlive() = 0;

   protected:
    ~Owner() = default;
  };

  WorkerPool(Owner& owner, std::size_t max_workers) : owner_(owner), max_workers_(max_workers) {}

  // Has one idle or new worker call Work. Calls that come before it has begun count as one.
  void WakeWorker();
  // Whether WakeWorker would find one.
  bool has_spare() const { return has_spare_.load(); }
  // False if no thread could be started for `function`.
  bool StartHelper(const std::function<void()>& function);
  // Waits for the threads to end, and leaves behind those that outlast `patience`.
  void Stop(Clock::duration patience);

 private:
  using Threads = std::list<std::thread>;

  void RunWorker();
  // A thread's last act. It joins those that left before it.
  void Retire() OBJWIRE_EXCLUDES(mutex_);

  Owner& owner_;
  const std::size_t max_workers_;
  std::atomic<bool> has_spare_{true};

  Mutex mutex_;
  ConditionVariable worker_wanted_;
  ConditionVariable thread_left_;
  Threads running_ OBJWIRE_GUARDED_BY(mutex_);
  Threads retired_ OBJWIRE_GUARDED_BY(mutex_);  // Yet to be joined.
  std::size_t workers_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::size_t idle_workers_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  bool wanted_ OBJWIRE_GUARDED_BY(mutex_) = false;
  bool stopping_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::io
