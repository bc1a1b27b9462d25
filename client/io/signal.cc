#include "objwire/client/io/signal.h"

#include <algorithm>

namespace objwire::io {

void Signal::Notify() {
  ++count_;
  Lock lock(lock_);
  const std::vector<Thread*> threads = waiting_;
  lock.Unlock();
  for (Thread* thread : threads) thread->Wake();
}

bool Signal::WaitUntil(Scheduler* scheduler, Condition done, Deadline deadline,
                       const std::stop_token& stop) {
  Thread& thread = Thread::Current();
  {
    const Lock lock(lock_);
    waiting_.push_back(&thread);
  }
  const Handle leave([this, &thread] { Remove(thread); });
  const std::stop_callback wake(stop, [&thread] { thread.Wake(); });
  for (;;) {
    const std::uint64_t seen = count();
    if (done()) return true;
    if (stop.stop_requested() || HasPassed(deadline)) return false;
    const auto changed = [&] { return count() != seen || stop.stop_requested(); };
    scheduler != nullptr ? void(scheduler->WaitUntil(changed, deadline)) : thread.Sleep(deadline);
  }
}

void Signal::Remove(Thread& thread) {
  const Lock lock(lock_);
  waiting_.erase(std::ranges::find(waiting_, &thread));
}

}  // namespace objwire::io
