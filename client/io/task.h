// Work for a node's threads.
#pragma once

#include <utility>

namespace objwire::io {

class Task {
 public:
  // Disposes of the task. It may return one more task, for the same scheduler.
  virtual Task* Run() = 0;

 protected:
  ~Task() = default;

 private:
  friend class TaskQueue;
  Task* next_ = nullptr;
};

// First in, first out, with no allocation. Not thread-safe.
class TaskQueue {
 public:
  bool empty() const { return first_ == nullptr; }
  void Push(Task* task) {
    task->next_ = nullptr;
    (empty() ? first_ : last_->next_) = task;
    last_ = task;
  }
  Task* Pop() { return empty() ? nullptr : std::exchange(first_, first_->next_); }
  // Moves all of `other` to the end of this.
  void Splice(TaskQueue& other) {
    if (other.empty()) return;
    (empty() ? first_ : last_->next_) = std::exchange(other.first_, nullptr);
    last_ = other.last_;
  }

 private:
  Task* first_ = nullptr;
  Task* last_ = nullptr;
};

}  // namespace objwire::io
