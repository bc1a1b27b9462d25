// Work for a node's threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace objwire::io {

class Task {
 public:
  enum class Owner : bool {
    kProgram,  // It may block for ever, so only `max_threads` of them run at once.
    kNode,     // The node's own work. It waits for no other task, and starts however many run.
  };
  static constexpr std::size_t kKinds = 4096;
  static constexpr std::size_t kSequences = 64;

  // Disposes of the task. It may return one more task, for the same scheduler.
  virtual Task* Run() = 0;

  // Before it is posted. Tasks of one `kind` are expected to take about equally long, and the
  // program's tasks of one `sequence` start in order. Both are hashed, so unrelated tasks can share
  // either, which costs only time.
  void Label(Owner owner, std::uintptr_t kind, std::uintptr_t sequence) {
    constexpr std::uint64_t kScatter = 0x9e3779b97f4a7c15;
    owner_ = owner;
    kind_ = (kind * kScatter >> 48) % kKinds;
    sequence_ = (sequence * kScatter >> 56) % kSequences;
  }
  Owner owner() const { return owner_; }
  std::uint16_t kind() const { return kind_; }
  std::uint8_t sequence() const { return sequence_; }

 protected:
  ~Task() = default;

 private:
  friend class TaskQueue;
  Task* next_ = nullptr;
  std::uint16_t kind_ = 0;
  std::uint8_t sequence_ = 0;
  Owner owner_ = Owner::kProgram;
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
