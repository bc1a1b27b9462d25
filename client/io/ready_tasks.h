// The tasks that are ready to start, and which of them goes next.
#pragma once

#include <array>

#include "objwire/client/io/pace.h"

namespace objwire::io {

// Tasks go in the order in which they came, but the program's are set aside if they cannot start
// yet, or if they are long and others are ready: a long task needs a thread, and finding one for
// each of a crowd of them takes time. A task never passes one of its own sequence. Not thread-safe.
class ReadyTasks {
 public:
  explicit ReadyTasks(const Paces& paces) : paces_(paces) {}

  bool empty() const { return fresh_.empty() && aside_.empty(); }
  void Push(Task* task) { fresh_.Push(task); }
  void Splice(TaskQueue& tasks) { fresh_.Splice(tasks); }

  // Whether Pop could give a task.
  bool MayHaveNext(bool program_may_run) const {
    return !fresh_.empty() || (program_may_run && !aside_.empty());
  }

  // Null if none can start.
  Task* Pop(bool program_may_run) {
    if (!aside_.empty() && program_may_run && ++passes_ > kMostPasses) [[unlikely]]
      return PopAside();
    while (Task* const task = fresh_.Pop()) {
      if (task->owner() == Task::Owner::kNode) return task;
      const bool passes = paces_.Of(task->kind()) != Pace::kLong || empty();
      if (passes && program_may_run && aside_counts_[task->sequence()] == 0) [[likely]]
        return task;
      ++aside_counts_[task->sequence()];
      aside_.Push(task);
    }
    return program_may_run && !aside_.empty() ? PopAside() : nullptr;
  }

 private:
  // So that a steady stream of quick tasks starves none.
  static constexpr unsigned kMostPasses = 16;

  Task* PopAside() {
    passes_ = 0;
    Task* const task = aside_.Pop();
    --aside_counts_[task->sequence()];
    return task;
  }

  const Paces& paces_;
  TaskQueue fresh_;
  TaskQueue aside_;
  unsigned passes_ = 0;
  std::array<std::uint32_t, Task::kSequences> aside_counts_{};
};

}  // namespace objwire::io
