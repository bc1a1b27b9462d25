#include "objwire/client/io/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <thread>

#include "objwire/client/io/asio.h"
#include "objwire/client/io/log.h"

namespace objwire::io {
namespace {

using std::memory_order_relaxed;
using std::memory_order_release;

constexpr std::chrono::milliseconds kTick{1};
constexpr std::chrono::seconds kIdleLife{10};
// Writing part way through a batch lets the peer work on the first part meanwhile.
constexpr unsigned kTasksPerFlush = 64;

class FunctionTask final : public Task {
 public:
  explicit FunctionTask(std::function<void()> function) : function_(std::move(function)) {}
  Task* Run() override {
    const std::unique_ptr<FunctionTask> self(this);
    if (const Result<void> result = Try(function_); !result.ok())
      LogWarning("a callback threw: " + result.error().message());
    return nullptr;
  }

 private:
  std::function<void()> function_;
};

// The program's signals should go to the program's threads.
std::thread StartThread(const char* name, std::function<void()> body) {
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

}  // namespace

struct Scheduler::Crew {
  explicit Crew(asio::io_context& io) : keep_running(io.get_executor()) {}

  // The last act of a thread in `threads`. It joins those that left before it.
  void Retire(std::list<std::thread>& threads, std::unique_lock<std::mutex> lock) {
    std::list<std::thread> earlier = std::exchange(retired, {});
    const auto self = std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id);
    if (self != threads.end()) retired.splice(retired.end(), threads, self);
    left.notify_all();
    lock.unlock();
    for (std::thread& finished : earlier) finished.join();
  }

  asio::executor_work_guard<asio::io_context::executor_type> keep_running;
  std::list<asio::steady_timer> timers;  // Guarded by the baton.

  std::mutex mutex;
  std::condition_variable summoned;
  std::condition_variable watchdog_wakeup;
  std::condition_variable left;
  std::list<std::thread> workers;
  std::list<std::thread> helpers;
  std::list<std::thread> retired;  // Yet to be joined.
  std::thread watchdog;
  std::size_t idle = 0;
  bool summons = false;
};

Scheduler::Scheduler(std::size_t max_running)
    : max_threads_(std::max<std::size_t>(max_running, 1) + 1),
      io_(std::make_unique<asio::io_context>(1)),
      read_buffer_(std::make_unique_for_overwrite<char[]>(kReadBufferBytes)),
      crew_(std::make_unique<Crew>(*io_)) {
  // Asio would otherwise open its descriptors at the first connection, when there may be none left.
  const asio::steady_timer opens_the_reactor(*io_);
}

Scheduler::~Scheduler() = default;

void Scheduler::Start() {
  Summon();
  crew_->watchdog = StartThread("objwire-watch", [this] { RunWatchdog(); });
}

void Scheduler::Stop(Clock::duration patience) {
  std::unique_lock lock(crew_->mutex);
  stopping_ = true;
  crew_->summoned.notify_all();
  crew_->watchdog_wakeup.notify_all();
  Interrupt();
  crew_->left.wait_for(lock, patience,
                       [this] { return crew_->workers.empty() && crew_->helpers.empty(); });
  for (std::thread& stuck : crew_->workers) stuck.detach();
  for (std::thread& stuck : crew_->helpers) stuck.detach();
  std::list<std::thread> retired = std::move(crew_->retired);
  lock.unlock();
  for (std::thread& thread : retired) thread.join();
  if (crew_->watchdog.joinable()) crew_->watchdog.join();

  // Handlers and tasks hold counts on what holds this scheduler, so they must all be let go.
  Thread& thread = Thread::Current();
  while (!TakeBaton(thread)) {
    Interrupt();
    std::this_thread::yield();
  }
  {
    const std::lock_guard inbox_lock(inbox_lock_);
    stopped_ = true;
  }
  for (asio::steady_timer& timer : crew_->timers) timer.cancel();
  io_->poll();
  FlushAll();
  CollectGarbage();
  HasTask();
  TaskQueue rest = std::exchange(tasks_, {});
  thread.leading = nullptr;  // The baton stays taken for good.
  while (Task* task = rest.Pop()) {
    if (Task* next = task->Run()) rest.Push(next);
  }
}

void Scheduler::Lead(std::function<void()> handler, Clock::duration delay) {
  if (delay > Clock::duration::zero()) {
    return Lead([this, handler = std::move(handler), delay]() mutable {
      if (stopping_) return;
      const auto timer = crew_->timers.emplace(crew_->timers.end(), *io_, delay);
      timer->async_wait([this, timer, handler = std::move(handler)](asio::error_code cancelled) {
        crew_->timers.erase(timer);
        if (!cancelled) handler();
      });
    });
  }
  const std::lock_guard lock(inbox_lock_);
  if (!stopped_) asio::post(*io_, std::move(handler));
}

void Scheduler::EnsureLeader() {
  if (!baton_) Summon();
}

void Scheduler::Post(Task* task) {
  const Thread& thread = Thread::Current();
  if (thread.leading == this) {
    HasTask();  // What others posted earlier goes first.
    return tasks_.Push(task);
  }
  std::unique_lock lock(inbox_lock_);
  if (stopped_) {
    lock.unlock();
    while (task != nullptr) task = task->Run();
    return;
  }
  inbox_.Push(task);
  has_inbox_ = true;
  lock.unlock();
  if (baton_) {
    Interrupt();
  } else if (thread.serving != this) {
    Summon();
  }
}

void Scheduler::Post(std::function<void()> function, Clock::duration delay) {
  if (delay <= Clock::duration::zero()) return Post(new FunctionTask(std::move(function)));
  Lead([this, function = std::move(function)] { Post(function); }, delay);
}

void Scheduler::Spawn(std::function<void()> function) {
  std::unique_lock lock(crew_->mutex);
  const auto start = [&] {
    crew_->helpers.push_back(
        StartThread("objwire-helper", [self = shared_from_this(), function]() mutable {
          std::exchange(function, nullptr)();
          self->crew_->Retire(self->crew_->helpers, std::unique_lock(self->crew_->mutex));
        }));
  };
  if (!stopping_ && Try(start).ok()) return;
  lock.unlock();
  Post(std::move(function));
}

void Scheduler::Discard(Ref ref) {
  Scheduler* const scheduler = Thread::Current().leading;
  if (!ref || scheduler == nullptr) return;
  internal::Object* const object = ref.Leak();
  if (!ReleaseIfShared(object)) scheduler->garbage_.push_back(Ref::Adopt(object));
}

bool Scheduler::TakeBaton(Thread& thread) {
  if (baton_.exchange(true)) return false;
  thread.leading = this;
  return true;
}

void Scheduler::DropBaton(Thread& thread) {
  thread.leading = nullptr;
  baton_.store(false, memory_order_release);
  if (watchdog_parked_.load()) [[unlikely]] {
    const std::lock_guard lock(crew_->mutex);
    watchdog_parked_ = false;
    crew_->watchdog_wakeup.notify_one();
  }
}

void Scheduler::Summon() {
  std::unique_lock lock(crew_->mutex);
  if (stopping_ || crew_->summons) return;
  if (crew_->idle == 0) {
    if (crew_->workers.size() >= max_threads_) return;
    try {
      crew_->workers.push_back(
          StartThread("objwire", [self = shared_from_this()] { self->Work(); }));
    } catch (const std::system_error& error) {
      return LogWarning(std::string("cannot start a thread: ") + error.what());
    }
    ++crew_->idle;
  }
  crew_->summons = true;
  lock.unlock();
  crew_->summoned.notify_one();
}

void Scheduler::Work() {
  Thread& thread = Thread::Current();
  thread.serving = this;
  Crew& crew = *crew_;
  std::unique_lock lock(crew.mutex);
  while (!stopping_) {
    if (!crew.summoned.wait_for(lock, kIdleLife, [&] { return crew.summons || stopping_; }) &&
        crew.idle > 1)
      break;
    if (!std::exchange(crew.summons, false)) continue;
    can_run_ = --crew.idle > 0 || crew.workers.size() < max_threads_;
    lock.unlock();
    if (TakeBaton(thread)) LeadAndRun(thread);
    lock.lock();
    ++crew.idle;
    if (!can_run_.exchange(true)) Interrupt();
  }
  --crew.idle;
  crew.Retire(crew.workers, std::move(lock));
}

void Scheduler::LeadAndRun(Thread& thread) {
  const auto runnable = [this] { return HasTask() && can_run_.load(); };
  FlushAll();
  PollOnce();
  for (unsigned ran = 0; !stopping_.load(memory_order_relaxed);) {
    if (!runnable()) {
      CollectGarbage();
      if (runnable()) continue;
      ran = 0;
      AwaitInput(thread, [&] { return runnable() || stopping_; }, CallScope::kNoDeadline);
      // A lone thread that calls again and again does better to read its own answers.
      if (baton_wanted_.load(memory_order_relaxed) && !HasTask() && baton_wanted_.exchange(false) &&
          followers_ <= 1) {
        FlushAll();
        DropBaton(thread);
        baton_wanted_.exchange(false);  // Orders the drop before the next line.
        return last_follower_.load()->Wake();
      }
      continue;
    }
    Task* const task = tasks_.Pop();
    DropBaton(thread);
    Task* const next = task->Run();
    if (!TakeBaton(thread)) {
      if (next != nullptr) Post(next);
      return;
    }
    if (next != nullptr) tasks_.Push(next);
    if (++ran % kTasksPerFlush == 0) FlushAll();
  }
  DropBaton(thread);
}

void Scheduler::WaitUntil(Condition done, Clock::time_point deadline) {
  Thread& thread = Thread::Current();
  thread.ThrowIfLeading();
  const auto over = [&] {
    return done() || (deadline != CallScope::kNoDeadline && LateNow() >= deadline &&
                      Clock::now() >= deadline);
  };
  while (!over()) {
    const bool led = TakeBaton(thread);
    if (led) {
      const bool finished = LeadWhileWaiting(thread, over, deadline);
      const bool has_work = HasTask();
      FlushAll();
      DropBaton(thread);
      if (!finished || has_work || followers_.load() > 0) Summon();
      if (finished) return;
    }
    ++followers_;
    last_follower_ = &thread;
    const Clock::time_point now = Clock::now();
    if (now - std::exchange(thread.last_followed, now) < kTick && !led) baton_wanted_ = true;
    if ((led || baton_) && !over()) thread.Sleep(deadline);
    --followers_;
  }
}

bool Scheduler::LeadWhileWaiting(Thread& thread, Condition done, Clock::time_point deadline) {
  constexpr std::size_t kMostGarbage = 1024;
  const auto needs_worker = [this] { return HasTask() || stopping_; };
  while (!done()) {
    // Garbage can wait a little, which spares a call with a callback two hand-offs.
    if (garbage_.size() > kMostGarbage || polls_.load(memory_order_relaxed) % kMostGarbage == 0)
      CollectGarbage();
    if (needs_worker()) return false;
    AwaitInput(thread, [&] { return done() || needs_worker(); }, deadline);
  }
  return true;
}

void Scheduler::RunWatchdog() {
  std::unique_lock lock(crew_->mutex);
  std::uint64_t seen = 0;
  while (!stopping_) {
    crew_->watchdog_wakeup.wait_for(lock, kTick);
    const std::uint64_t polls = polls_.load(memory_order_relaxed);
    if (std::exchange(seen, polls) != polls) continue;
    if (!baton_.load(memory_order_relaxed)) {
      lock.unlock();
      Summon();
      lock.lock();
      continue;
    }
    watchdog_parked_ = true;
    if (asleep_)
      crew_->watchdog_wakeup.wait(lock, [this] { return !watchdog_parked_ || stopping_; });
    watchdog_parked_ = false;
  }
}

bool Scheduler::HasTask() {
  if (has_inbox_.load()) {
    const std::lock_guard lock(inbox_lock_);
    tasks_.Splice(inbox_);
    has_inbox_.store(false, memory_order_relaxed);
  }
  return !tasks_.empty();
}

void Scheduler::CollectGarbage() {
  if (!garbage_.empty()) tasks_.Push(new FunctionTask([garbage = std::exchange(garbage_, {})] {}));
}

}  // namespace objwire::io
