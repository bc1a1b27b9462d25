#include "objwire/client/io/scheduler.h"

#include <algorithm>

#include "objwire/client/io/log.h"

namespace objwire::io {
namespace {

constexpr std::chrono::milliseconds kWhileWaitingPeriod{50};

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

}  // namespace

Task* Scheduler::MakeTask(Task::Owner owner, std::function<void()> function) {
  const auto kind = reinterpret_cast<std::uintptr_t>(&function.target_type());
  Task* const task = new FunctionTask(std::move(function));
  task->Label(owner, kind, 0);
  return task;
}

void Scheduler::Post(std::function<void()> function, Clock::duration delay) {
  if (delay <= Clock::duration::zero())
    return PostTask(MakeTask(Task::Owner::kNode, std::move(function)));
  RunOnIoThread([this, function = std::move(function)] { Post(function); }, delay);
}

void Scheduler::PostForProgram(std::function<void()> function) {
  PostTask(MakeTask(Task::Owner::kProgram, std::move(function)));
}

void Scheduler::RunOnIoThread(std::function<void()> handler, Clock::duration delay) {
  if (delay <= Clock::duration::zero()) return PostHandler(std::move(handler));
  PostHandler([this, due = Now() + delay, handler = std::move(handler)]() mutable {
    timers().Add(due, std::move(handler));
  });
}

bool Scheduler::WaitUntil(Condition done, Deadline deadline) {
  Thread& thread = Thread::Current();
  thread.ThrowIfDoingIo();
  while (thread.while_waiting != nullptr) {
    const Clock::time_point next_check = CoarseNow() + kWhileWaitingPeriod;
    if (deadline && *deadline <= next_check) break;
    Block(thread, done, next_check);
    if (done()) return true;
    (*thread.while_waiting)();
  }
  Block(thread, done, deadline);
  return !deadline || done();
}

}  // namespace objwire::io
