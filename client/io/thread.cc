#include "objwire/client/io/thread.h"

#include "objwire/client/io/reactor.h"

namespace objwire::io {

constinit thread_local Thread* Thread::current_ = nullptr;

Thread& Thread::Adopt() { return PerThread<Thread>::Adopt(); }

void Thread::Reset() {
  worker_of = nullptr;
  executor_of = nullptr;
  waits = {};
}

void Thread::Wake() {
  if (parker != nullptr) [[unlikely]]
    return parker->Wake();
  if (this == current_) return;
  {
    const Lock lock(mutex_);
    woken_ = true;
    if (sleeping_in_ != nullptr) sleeping_in_->Interrupt();
  }
  wakeup_.NotifyOne();
}

void Thread::Sleep(Deadline deadline) {
  if (parker != nullptr) [[unlikely]]
    return parker->Sleep(deadline);
  const Lock lock(mutex_);
  if (!woken_) deadline ? void(wakeup_.WaitUntil(mutex_, *deadline)) : wakeup_.Wait(mutex_);
  woken_ = false;
}

bool Thread::SleepIn(Reactor* reactor) {
  const Lock lock(mutex_);
  const bool woken = std::exchange(woken_, false);
  sleeping_in_ = woken ? nullptr : reactor;
  return !woken;
}

}  // namespace objwire::io
