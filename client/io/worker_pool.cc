#include "objwire/client/io/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "objwire/client/io/log.h"
#include "objwire/runtime/ref.h"

namespace objwire::io {
namespace {

// A worker that is idle for this long ends, unless it is the only idle one.
constexpr std::chrono::seconds kIdleLife{2};

constexpr std::size_t kReservedWorkers = 4;

// The new thread starts with every signal blocked, and so never takes one that `mask` keeps out.
std::thread StartThread(const char* name, const sigset_t& mask, std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const Handle restore([&before] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  return std::thread([name, mask, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    body();
  });
}

}  // namespace

std::thread StartLibraryThread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, fault);
  return StartThread(name, blocked, std::move(body));
}

WorkerPool::WorkerPool(Owner& owner, std::size_t limit) : owner_(owner), limit_(limit) {
  pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
}

void WorkerPool::WakeWorker() {
  if (waking_) return;
  Lock lock(mutex_);
  if (stopping_ || waking_) return;
  if (!idle_.empty()) {
    const std::shared_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    worker->wanted = waking_ = true;
    lock.Unlock();
    return worker->wakeup.NotifyOne();
  }
  if (workers_ >= kReservedWorkers && workers_ - kReservedWorkers >= limit_) return;
  try {
    running_.push_back(StartThread("objwire", signal_mask_, [this, owner = owner_.KeepAlive()] {
      RunWorker(std::make_shared<Worker>());
      Retire();
    }));
  } catch (const std::system_error& error) {
    return LogWarning(std::string("cannot start a thread: ") + error.what());
  }
  ++workers_;
  waking_ = true;
}

void WorkerPool::RunWorker(const std::shared_ptr<Worker>& self) {
  Lock lock(mutex_);
  while (!stopping_) {
    if (!std::exchange(self->wanted, false)) {
      const bool idle_too_long = !self->wakeup.WaitUntil(mutex_, Clock::now() + kIdleLife);
      if (idle_too_long && !self->wanted && idle_.size() > 1) break;
      continue;
    }
    waking_ = false;
    if (++at_work_ > limit_) within_limit_ = false;
    lock.Unlock();
    owner_.Work();
    lock.Relock();
    idle_.push_back(self);
    if (--at_work_ <= limit_ && !within_limit_) {
      within_limit_ = true;
      owner_.OnWithinLimit();
    }
  }
  std::erase(idle_, self);
  --workers_;
}

bool WorkerPool::StartHelper(const std::function<void()>& function) {
  const Lock lock(mutex_);
  if (stopping_) return false;
  try {
    running_.push_back(StartLibraryThread(
        "objwire-helper", [this, owner = owner_.KeepAlive(), once = function]() mutable {
          std::exchange(once, nullptr)();
          Retire();
        }));
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

void WorkerPool::Retire() {
  Lock lock(mutex_);
  Threads earlier = std::exchange(retired_, {});
  const auto self = std::ranges::find(running_, std::this_thread::get_id(), &std::thread::get_id);
  if (self != running_.end()) retired_.splice(retired_.end(), running_, self);
  thread_left_.NotifyAll();
  lock.Unlock();
  for (std::thread& finished : earlier) finished.join();
}

void WorkerPool::Stop(Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  Lock lock(mutex_);
  stopping_ = true;
  for (const auto& worker : idle_) worker->wakeup.NotifyOne();
  while (!running_.empty() && thread_left_.WaitUntil(mutex_, deadline)) {
  }
  for (std::thread& stuck : running_) stuck.detach();
  Threads retired = std::exchange(retired_, {});
  lock.Unlock();
  for (std::thread& thread : retired) thread.join();
}

}  // namespace objwire::io
