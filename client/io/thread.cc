#include "objwire/client/io/thread.h"

#include <vector>

#include "objwire/client/io/process.h"
#include "objwire/client/io/scheduler.h"

namespace objwire::io {

constinit thread_local Thread* Thread::current_ = nullptr;

Thread& Thread::Adopt() {
  struct Pool {
    std::mutex mutex;
    std::vector<Thread*> spare;
  };

  struct Lease {
    ~Lease() {
      current_->serving = nullptr;
      current_->executor_of = nullptr;
      current_->spare_buffer = {};
      Pool& pool = OfThisProcess<Pool>();
      const std::lock_guard lock(pool.mutex);
      pool.spare.push_back(std::exchange(current_, nullptr));
    }
  };
  static thread_local const Lease lease;
  Pool& pool = OfThisProcess<Pool>();
  const std::lock_guard lock(pool.mutex);
  if (pool.spare.empty()) pool.spare.push_back(new Thread);
  current_ = pool.spare.back();
  pool.spare.pop_back();
  return *current_;
}

void Thread::Wake() {
  if (this == current_) return;
  {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    if (sleeping_in_ != nullptr) sleeping_in_->Interrupt();
  }
  wakeup_.notify_one();
}

void Thread::Sleep(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (deadline == CallScope::kNoDeadline) {
    wakeup_.wait(lock, [this] { return woken_; });
  } else {
    wakeup_.wait_until(lock, deadline, [this] { return woken_; });
  }
  woken_ = false;
}

bool Thread::SleepIn(Scheduler* scheduler) {
  const std::lock_guard lock(mutex_);
  const bool woken = std::exchange(woken_, false);
  sleeping_in_ = woken ? nullptr : scheduler;
  return !woken;
}

std::uint64_t Thread::OpenMailbox(std::uint64_t chain) {
  const std::uint64_t previous = chain_.load(std::memory_order_relaxed);
  chain_.store(chain, std::memory_order_release);
  return previous;
}

bool Thread::CloseMailbox(std::uint64_t previous) {
  const std::lock_guard lock(mail_lock_);
  if (!mail_.empty()) return false;
  chain_.store(previous, std::memory_order_release);
  return true;
}

bool Thread::Mail(std::uint64_t chain, Task* task) {
  const std::lock_guard lock(mail_lock_);
  if (chain_.load(std::memory_order_acquire) != chain) return false;
  mail_.Push(task);
  has_mail_.store(true, std::memory_order_release);
  return true;
}

Task* Thread::TakeMail() {
  const std::lock_guard lock(mail_lock_);
  Task* task = mail_.Pop();
  has_mail_.store(!mail_.empty(), std::memory_order_release);
  return task;
}

}  // namespace objwire::io
