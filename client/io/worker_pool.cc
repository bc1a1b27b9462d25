#include "objwire/client/io/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "objwire/client/io/log.h"
#include "objwire/runtime/ref.h"

namespace objwire::io {
namespace {

// A worker that is idle for this long ends, unless it is the only idle one.
constexpr std::chrono::seconds kIdleLife{10};

}  // namespace

std::thread StartLibraryThread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const Handle restore([&before] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

void WorkerPool::WakeWorker() {
  Lock lock(mutex_);
  if (stopping_ || wanted_) return;
  if (idle_workers_ == 0) {
    if (workers_ >= max_workers_) return;
    try {
      running_.push_back(StartLibraryThread("objwire", [this, owner = owner_.KeepAlive()] {
        RunWorker();
        Retire();
      }));
    } catch (const std::system_error& error) {
      return LogWarning(std::string("cannot start a thread: ") + error.what());
    }
    ++workers_;
    ++idle_workers_;
  }
  wanted_ = true;
  lock.Unlock();
  worker_wanted_.NotifyOne();
}

void WorkerPool::RunWorker() {
  Lock lock(mutex_);
  while (!stopping_) {
    if (!std::exchange(wanted_, false)) {
      const bool idle_too_long = !worker_wanted_.WaitUntil(mutex_, Clock::now() + kIdleLife);
      if (idle_too_long && !wanted_ && idle_workers_ > 1) break;
      continue;
    }
    has_spare_ = --idle_workers_ > 0 || workers_ < max_workers_;
    lock.Unlock();
    owner_.Work();
    lock.Relock();
    ++idle_workers_;
    if (!has_spare_.exchange(true)) owner_.OnSpareWorker();
  }
  --idle_workers_;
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
  worker_wanted_.NotifyAll();
  while (!running_.empty() && thread_left_.WaitUntil(mutex_, deadline)) {
  }
  for (std::thread& stuck : running_) stuck.detach();
  Threads retired = std::exchange(retired_, {});
  lock.Unlock();
  for (std::thread& thread : retired) thread.join();
}

}  // namespace objwire::io
