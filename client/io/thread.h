// What the library knows of one thread, whether the program's or a node's.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "objwire/proto/buffer.h"
#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/internal/spin_lock.h"

namespace objwire {
struct Explanation;
}

namespace objwire::io {

class Scheduler;

// Work for a node's threads. Run disposes of it, and may return one more task for the same node.
class Task {
 public:
  virtual Task* Run() = 0;

 protected:
  ~Task() = default;

 private:
  friend class TaskQueue;
  Task* next_ = nullptr;
};

// Not thread-safe.
class TaskQueue {
 public:
  bool empty() const { return first_ == nullptr; }
  void Push(Task* task) {
    task->next_ = nullptr;
    (empty() ? first_ : last_->next_) = task;
    last_ = task;
  }
  Task* Pop() { return empty() ? nullptr : std::exchange(first_, first_->next_); }
  void Splice(TaskQueue& other) {
    if (other.empty()) return;
    (empty() ? first_ : last_->next_) = std::exchange(other.first_, nullptr);
    last_ = other.last_;
  }

 private:
  Task* first_ = nullptr;
  Task* last_ = nullptr;
};

// Reused after its thread ends and never freed, so a late Wake is harmless.
class Thread {
 public:
  static Thread& Current() { return current_ != nullptr ? *current_ : Adopt(); }
  // In a forked child, which must not use what its parent will.
  static void ForgetSecrets() {
    if (current_ != nullptr) current_->next_chain = 0;
  }

  // Makes the thread look again at what it is waiting for.
  void Wake();
  // Until Wake or the deadline; it may also return early.
  void Sleep(Clock::time_point deadline);

  // While the thread is blocked in a send, it runs the calls of that send's chain.
  // Returns the chain that was open before, to give to CloseMailbox.
  std::uint64_t OpenMailbox(std::uint64_t chain);
  // Returns false, and stays open, if there is mail.
  bool CloseMailbox(std::uint64_t previous);
  // Returns false unless the mailbox is open for `chain`. Call Wake afterwards.
  bool Mail(std::uint64_t chain, Task* task);
  bool has_mail() const { return has_mail_.load(std::memory_order_acquire); }
  std::uint64_t chain() const { return chain_.load(std::memory_order_acquire); }
  Task* TakeMail();

  // The only code of the program's that a leader runs is a stop callback.
  void ThrowIfLeading() const {
    if (leading != nullptr)
      throw Error(Code::kMisuse, "a stop callback must not wait for a remote call");
  }

  // Only the thread itself writes these.
  Scheduler* leading = nullptr;  // Whose baton it holds.
  Scheduler* serving = nullptr;  // Whose worker it is.
  std::atomic<const Scheduler*> executor_of{nullptr};
  Clock::time_point last_followed;
  std::uint64_t next_chain = 0;                          // Drawn ahead, or 0.
  Explanation* explanation = nullptr;                    // Wanted of its next blocking call.
  const std::function<void()>* while_waiting = nullptr;  // See WhileWaiting.
  proto::Buffer spare_buffer;

 private:
  friend Scheduler;

  static Thread& Adopt();
  // From a true result until the next call, Wake interrupts `scheduler`. False if woken already.
  bool SleepIn(Scheduler* scheduler);

  static constinit thread_local Thread* current_;

  std::mutex mutex_;
  std::condition_variable wakeup_;
  bool woken_ = false;
  Scheduler* sleeping_in_ = nullptr;

  internal::SpinLock mail_lock_;
  std::atomic<std::uint64_t> chain_{0};
  std::atomic<bool> has_mail_{false};
  TaskQueue mail_;
};

}  // namespace objwire::io
