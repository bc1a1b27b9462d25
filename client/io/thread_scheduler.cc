#include "objwire/client/io/thread_scheduler.h"

#include <algorithm>

namespace objwire::io {
namespace {

using std::memory_order_relaxed;
using std::memory_order_release;

// Writing part way through a batch lets the peer work on the first part meanwhile.
constexpr unsigned kTasksPerFlush = 64;
constexpr unsigned kTasksPerPoll = 4 * kTasksPerFlush;
constexpr unsigned kSlowTasksPerFlush = 4;
constexpr int kTasksInDoubt = 16;
// Prime, so that a program's own cycle of calls seldom hides one of them.
constexpr unsigned kQuickTasksPerTiming = 31;

// One for the process, so that a new node starts with what the others have learnt.
constinit Paces paces;

// Waits for answers do not count, as the I/O goes on meanwhile. Neither do writes, in which the
// peer that they wake may take the core.
Task* RunTimed(Thread& thread, Task* task) {
  const std::uint16_t kind = task->kind();
  thread.untimed.emplace();
  const Clock::time_point began = Clock::now();
  Task* const next = task->Run();
  paces.Note(kind, Clock::now() - began - *std::exchange(thread.untimed, {}));
  return next;
}

}  // namespace

ThreadScheduler::ThreadScheduler(std::size_t max_running, Cpus cpus)
    : cores_(cpus.cores),
      reactor_(cpus.can_poll),
      workers_(*this, std::max<std::size_t>(max_running, 1)),
      tasks_(paces) {}

void ThreadScheduler::Start() {
  workers_.WakeWorker();
  watchdog_.Start([this] { OnIoNeglected(); });
}

void ThreadScheduler::Stop(Clock::duration patience) {
  stopping_ = true;
  reactor_.Interrupt();
  watchdog_.Stop();
  workers_.Stop(patience);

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
  ReadyTasks& rest = Tasks();
  thread.doing_io_for = nullptr;  // The I/O stays taken for good.
  while (Task* task = rest.Pop(true)) {
    if (Task* next = task->Run()) rest.Push(next);
  }
}

void ThreadScheduler::PostTask(Task* task) {
  const Thread& thread = Thread::Current();
  if (thread.doing_io_for == this) return Tasks().Push(task);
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
  } else if (thread.in_batch_of != this) {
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
  running_kind_.store(kNoKind, memory_order_relaxed);
  return true;
}

void ThreadScheduler::GiveUpIo(Thread& thread) {
  thread.doing_io_for = nullptr;
  io_taken_.store(false, memory_order_release);
  watchdog_.Arm();
}

void ThreadScheduler::OnIoNeglected() {
  if (const std::uint32_t kind = running_kind_.load(memory_order_relaxed); kind != kNoKind) {
    paces.NoteBlocked(kind);
    tasks_in_doubt_ = kTasksInDoubt;
  }
  workers_.WakeWorker();
}

Pace ThreadScheduler::PaceOf(const Task& task) const {
  return tasks_in_doubt_.load(memory_order_relaxed) > 0 ? Pace::kLong : paces.Of(task.kind());
}

void ThreadScheduler::Work() {
  Thread& thread = Thread::Current();
  thread.worker_of = this;
  if (!TakeIo(thread)) return;
  reactor_.FlushAll();
  behind_ = reactor_.PollOnce();
  while (!stopping_.load(memory_order_relaxed)) {
    Task* const task = Tasks().Pop(workers_.within_limit());
    if (task == nullptr) {
      if (!AwaitWork(thread)) return;
    } else if (const Pace pace = PaceOf(*task);
               !(pace == Pace::kQuick ? RunQuick(thread, task) : RunSlow(thread, task, pace))) {
      return;
    }
  }
  GiveUpIo(thread);
}

bool ThreadScheduler::RunQuick(Thread& thread, Task* task) {
  const bool timed = ++quick_tasks_ % kQuickTasksPerTiming == 0;
  running_kind_.store(task->kind(), memory_order_relaxed);
  GiveUpIo(thread);
  thread.in_batch_of = this;
  Task* const next = timed ? RunTimed(thread, task) : task->Run();
  thread.in_batch_of = nullptr;
  if (!TakeIo(thread)) {
    if (next != nullptr) PostTask(next);
    return false;
  }
  if (next != nullptr) tasks_.Push(next);
  if (++since_last_poll_ % kTasksPerFlush == 0) {
    reactor_.FlushAll();
    if (since_last_poll_ % kTasksPerPoll == 0) reactor_.PollOnce();
  }
  return true;
}

bool ThreadScheduler::RunSlow(Thread& thread, Task* task, Pace pace) {
  if (pace == Pace::kLong || since_last_poll_ != 0) reactor_.FlushAll();
  since_last_poll_ = 0;
  const bool has_more = behind_ || !tasks_.empty();
  const bool needs_relief = pace == Pace::kLong || (has_more && brief_running_ + 1 < cores_);
  GiveUpIo(thread);
  if (needs_relief) workers_.WakeWorker();
  bool has_io = false;
  // Rather than hand the next call of a busy object to another thread, it goes on with that.
  do {
    if (pace == Pace::kBrief) {
      ++brief_running_;
      thread.in_batch_of = this;
    }
    task = RunTimed(thread, task);
    if (tasks_in_doubt_.load(memory_order_relaxed) > 0) --tasks_in_doubt_;
    if (std::exchange(thread.in_batch_of, nullptr) != nullptr) --brief_running_;
    has_io = TakeIo(thread);
  } while (!has_io && task != nullptr && (pace = paces.Of(task->kind())) != Pace::kQuick &&
           workers_.within_limit() && !stopping_.load(memory_order_relaxed));
  if (task != nullptr) PostTask(task);
  if (!has_io) return false;
  if (++slow_tasks_ % kSlowTasksPerFlush == 0 || tasks_.empty()) reactor_.FlushAll();
  behind_ = reactor_.PollOnce();
  return true;
}

bool ThreadScheduler::AwaitWork(Thread& thread) {
  const auto has_work = [this] { return Tasks().MayHaveNext(workers_.within_limit()); };
  CollectGarbage();
  if (has_work()) return true;
  since_last_poll_ = 0;
  behind_ = false;
  // With a brief task on every core, their workers do the I/O in between, and this one is in the
  // way.
  if (brief_running_.load(memory_order_relaxed) >= cores_) [[unlikely]] {
    reactor_.FlushAll();
    GiveUpIo(thread);
    // The addition orders the line above before the look, in case they have all ended meanwhile.
    if (brief_running_.fetch_add(0) != 0 || !TakeIo(thread)) return false;
  }
  const bool for_waiter = waiters_.load(memory_order_relaxed) > 0;
  AwaitInput(
      thread, [&] { return has_work() || stopping_; }, {},
      for_waiter ? Reactor::Awaiting::kAnswer : Reactor::Awaiting::kWork);
  // A lone thread that calls again and again does better to read its own answers.
  if (!waiter_wants_io_.load(memory_order_relaxed) || !Tasks().empty() ||
      !waiter_wants_io_.exchange(false) || waiters_ > 1) {
    return true;
  }
  reactor_.FlushAll();
  GiveUpIo(thread);
  waiter_wants_io_.exchange(false);  // Orders the line above before the one below.
  last_waiter_.load()->Wake();
  return false;
}

void ThreadScheduler::Block(Thread& thread, Condition done, Deadline deadline) {
  const auto over = [&] { return done() || HasPassed(deadline); };
  if (over()) return;
  const Untimed untimed(thread, thread.worker_of == this);
  const Clock::time_point began = Clock::now();
  bool was_instant = true;
  thread.waits.NoteBegin(began);
  const bool comes_back = thread.in_batch_of == this || thread.waits.expects_another();
  do {
    const bool did_io = TakeIo(thread);
    if (did_io) {
      const bool finished = DoIoUntil(thread, over, deadline);
      const bool has_work = !Tasks().empty();
      was_instant = was_instant && reactor_.was_instant();
      reactor_.FlushAll();
      GiveUpIo(thread);
      if (!finished || has_work || !comes_back || waiters_.load() > 0) workers_.WakeWorker();
      if (finished) break;
    }
    was_instant = false;
    ++waiters_;
    last_waiter_ = &thread;
    if (thread.waits.expects_another() && !did_io) waiter_wants_io_ = true;
    if ((did_io || io_taken_) && !over()) thread.Sleep(deadline);
    --waiters_;
  } while (!over());
  // The I/O may have been left to this thread, for an earlier wait.
  if (!comes_back) EnsureIoThread();
  thread.waits.NoteEnd(was_instant ? began : Clock::now());
}

bool ThreadScheduler::DoIoUntil(Thread& thread, Condition done, Deadline deadline) {
  constexpr std::size_t kMostGarbage = 1024;
  const auto needs_worker = [this] { return !Tasks().empty() || stopping_; };
  while (!done()) {
    // Garbage can wait a little, which spares a call with a callback two changes of thread.
    if (garbage_.size() > kMostGarbage || reactor_.polls() % kMostGarbage == 0) CollectGarbage();
    if (needs_worker()) return false;
    AwaitInput(
        thread, [&] { return done() || needs_worker(); }, deadline, Reactor::Awaiting::kAnswer);
  }
  return true;
}

void ThreadScheduler::AwaitInput(Thread& thread, Condition ready, Deadline deadline,
                                 Reactor::Awaiting awaiting) {
  reactor_.FlushAll();
  if (reactor_.Spin(ready, awaiting)) return;
  CollectGarbage();
  reactor_.Sleep(thread, ready, deadline);
}

// With what others have posted, which so goes before whatever is pushed next.
ReadyTasks& ThreadScheduler::Tasks() {
  if (has_inbox_.load()) [[unlikely]] {
    const Lock lock(inbox_lock_);
    tasks_.Splice(inbox_);
    has_inbox_.store(false, memory_order_relaxed);
  }
  return tasks_;
}

void ThreadScheduler::CollectGarbage() {
  if (!garbage_.empty())
    tasks_.Push(MakeTask(Task::Owner::kProgram, [garbage = std::exchange(garbage_, {})] {}));
}

}  // namespace objwire::io
