#include "objwire/client/io/thread_scheduler.h"

#include <algorithm>

namespace objwire::io {
namespace {

using std::memory_order_relaxed;
using std::memory_order_release;

constexpr std::chrono::milliseconds kWatchdogPeriod{1};
// Writing part way through a batch lets the peer work on the first part meanwhile.
constexpr unsigned kTasksPerFlush = 64;

}  // namespace

ThreadScheduler::ThreadScheduler(std::size_t max_running)
    : workers_(*this, std::max<std::size_t>(max_running, 1) + 1) {}

void ThreadScheduler::Start() {
  workers_.WakeWorker();
  watchdog_ = StartLibraryThread("objwire-watch", [this] { RunWatchdog(); });
}

void ThreadScheduler::Stop(Clock::duration patience) {
  {
    const Lock lock(watchdog_mutex_);
    stopping_ = true;
    watchdog_wakeup_.NotifyAll();
  }
  reactor_.Interrupt();
  workers_.Stop(patience);
  if (watchdog_.joinable()) watchdog_.join();

  // Handlers and tasks hold counts on what holds this scheduler, so they must all be let go.
  Thread& thread = Thread::Current();
  while (!TakeIo(thread)) {
    reactor_.Interrupt();
    std::this_thread::yield();
  }
  {
    const Lock lock(inbox_lock_);
    stopped_ = true;
  }
  reactor_.Stop();
  CollectGarbage();
  HasTask();
  TaskQueue rest = std::exchange(tasks_, {});
  thread.doing_io_for = nullptr;  // The I/O stays taken for good.
  while (Task* task = rest.Pop()) {
    if (Task* next = task->Run()) rest.Push(next);
  }
}

void ThreadScheduler::PostTask(Task* task) {
  const Thread& thread = Thread::Current();
  if (thread.doing_io_for == this) {
    HasTask();  // What others posted earlier goes first.
    return tasks_.Push(task);
  }
  Lock lock(inbox_lock_);
  if (stopped_) {
    lock.Unlock();
    while (task != nullptr) task = task->Run();
    return;
  }
  inbox_.Push(task);
  has_inbox_ = true;
  lock.Unlock();
  if (io_taken_) {
    reactor_.Interrupt();
  } else if (thread.worker_of != this) {
    workers_.WakeWorker();
  }
}

void ThreadScheduler::Spawn(std::function<void()> function) {
  if (!workers_.StartHelper(function)) Post(std::move(function));
}

bool ThreadScheduler::FlushSoon(std::shared_ptr<Flushable> output) {
  if (!reactor_.FlushSoon(std::move(output))) return false;
  if (Thread::Current().doing_io_for != this) reactor_.Interrupt();
  return true;
}

bool ThreadScheduler::TakeIo(Thread& thread) {
  if (io_taken_.exchange(true)) return false;
  thread.doing_io_for = this;
  return true;
}

void ThreadScheduler::GiveUpIo(Thread& thread) {
  thread.doing_io_for = nullptr;
  io_taken_.store(false, memory_order_release);
  if (watchdog_asleep_.load()) [[unlikely]] {
    const Lock lock(watchdog_mutex_);
    watchdog_asleep_ = false;
    watchdog_wakeup_.NotifyOne();
  }
}

void ThreadScheduler::Work() {
  Thread& thread = Thread::Current();
  thread.worker_of = this;
  if (!TakeIo(thread)) return;
  const auto runnable = [this] { return HasTask() && workers_.has_spare(); };
  reactor_.FlushAll();
  reactor_.PollOnce();
  for (unsigned ran = 0; !stopping_.load(memory_order_relaxed);) {
    if (!runnable()) {
      CollectGarbage();
      if (runnable()) continue;
      ran = 0;
      AwaitInput(thread, [&] { return runnable() || stopping_; }, {});
      // A lone thread that calls again and again does better to read its own answers.
      if (waiter_wants_io_.load(memory_order_relaxed) && !HasTask() &&
          waiter_wants_io_.exchange(false) && waiters_ <= 1) {
        reactor_.FlushAll();
        GiveUpIo(thread);
        waiter_wants_io_.exchange(false);  // Orders the line above before the one below.
        return last_waiter_.load()->Wake();
      }
      continue;
    }
    Task* const task = tasks_.Pop();
    GiveUpIo(thread);
    Task* const next = task->Run();
    if (!TakeIo(thread)) {
      if (next != nullptr) PostTask(next);
      return;
    }
    if (next != nullptr) tasks_.Push(next);
    if (++ran % kTasksPerFlush == 0) reactor_.FlushAll();
  }
  GiveUpIo(thread);
}

void ThreadScheduler::Block(Thread& thread, Condition done, Deadline deadline) {
  const auto over = [&] { return done() || HasPassed(deadline); };
  while (!over()) {
    const bool did_io = TakeIo(thread);
    if (did_io) {
      const bool finished = DoIoUntil(thread, over, deadline);
      const bool has_work = HasTask();
      reactor_.FlushAll();
      GiveUpIo(thread);
      if (!finished || has_work || waiters_.load() > 0) workers_.WakeWorker();
      if (finished) return;
    }
    ++waiters_;
    last_waiter_ = &thread;
    const Clock::time_point now = Clock::now();
    if (now - std::exchange(thread.last_waited_for_io_thread, now) < kWatchdogPeriod && !did_io)
      waiter_wants_io_ = true;
    if ((did_io || io_taken_) && !over()) thread.Sleep(deadline);
    --waiters_;
  }
}

bool ThreadScheduler::DoIoUntil(Thread& thread, Condition done, Deadline deadline) {
  constexpr std::size_t kMostGarbage = 1024;
  const auto needs_worker = [this] { return HasTask() || stopping_; };
  while (!done()) {
    // Garbage can wait a little, which spares a call with a callback two changes of thread.
    if (garbage_.size() > kMostGarbage || reactor_.polls() % kMostGarbage == 0) CollectGarbage();
    if (needs_worker()) return false;
    AwaitInput(thread, [&] { return done() || needs_worker(); }, deadline);
  }
  return true;
}

void ThreadScheduler::AwaitInput(Thread& thread, Condition ready, Deadline deadline) {
  reactor_.FlushAll();
  if (reactor_.Spin(ready)) return;
  CollectGarbage();
  reactor_.Sleep(thread, ready, deadline);
}

void ThreadScheduler::RunWatchdog() {
  Lock lock(watchdog_mutex_);
  std::uint64_t seen = 0;
  while (!stopping_) {
    watchdog_wakeup_.WaitUntil(watchdog_mutex_, Clock::now() + kWatchdogPeriod);
    const std::uint64_t polls = reactor_.polls();
    if (std::exchange(seen, polls) != polls) continue;
    if (!io_taken_.load(memory_order_relaxed)) {
      lock.Unlock();
      workers_.WakeWorker();
      lock.Relock();
      continue;
    }
    watchdog_asleep_ = true;
    if (reactor_.asleep()) {
      while (watchdog_asleep_ && !stopping_) watchdog_wakeup_.Wait(watchdog_mutex_);
    }
    watchdog_asleep_ = false;
  }
}

bool ThreadScheduler::HasTask() {
  if (has_inbox_.load()) {
    const Lock lock(inbox_lock_);
    tasks_.Splice(inbox_);
    has_inbox_.store(false, memory_order_relaxed);
  }
  return !tasks_.empty();
}

void ThreadScheduler::CollectGarbage() {
  if (!garbage_.empty()) tasks_.Push(MakeTask([garbage = std::exchange(garbage_, {})] {}));
}

}  // namespace objwire::io
