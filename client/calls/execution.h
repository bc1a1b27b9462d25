// Takes a call to an object of this process through the object's queue, and onto a thread.
#pragma once

#include <atomic>
#include <optional>

#include "objwire/client/calls/call_queue.h"
#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/internal/counted.h"

namespace objwire::calls {

class Call;

// Part of its Call, on which it holds a count from Begin until the method has returned. It belongs
// to one thread at a time: the one that begins it, and then the one that it is given to.
class Execution final : public io::Task, private Ticket {
 public:
  enum class Turn : std::uint8_t {
    kNever,     // For a built-in selector that can do without.
    kIfNeeded,  // As the method and its class say.
    kAlways,    // Even for a thread-safe method, unless the whole class is concurrent.
  };

  explicit Execution(Call& call) : call_(call) {}

  // Refuses a selector that `object` does not export. Otherwise fixes the call's place in the
  // object's order, and has a thread run it. Runs none of the program's code.
  static void Begin(internal::Counted<Call> call, Ref object, Turn turn = Turn::kIfNeeded);

  // Whether the call was sent to the node's root object.
  bool to_root() const { return to_root_; }

  // Nil unless the call is on its way to an object of this process, or is running on one.
  const Ref& target() const { return target_; }

  // For a thread that was offered this along its chain.
  void RunOnBlockedThread();

  // These two need the call's lock, if another thread has the call. After a true Withdraw, call
  // TakeWithdrawn without it, and end the call or begin it again.
  bool Withdraw();
  void NoteDequeued() { queued_in_.store(nullptr, std::memory_order_relaxed); }
  internal::Counted<Call> TakeWithdrawn();
  // Any thread. False once it has run.
  bool is_queued() const { return queued_in_.load(std::memory_order_relaxed) != nullptr; }

 private:
  friend class Yield;

  io::Task* Run() override { return Execute(std::nullopt); }
  io::Task* Granted(const io::Scheduler* scheduler) override;
  bool MayNeed(const io::Thread& thread) const override;
  void WaitedBehind(std::string_view selector, std::string_view caller,
                    std::size_t others) override;

  // Each of these three may give the execution to another thread, which may then free it.
  // True if it has the turn at once.
  bool Enter(CallQueue& queue);
  // True if a thread that is blocked in the call's chain has taken it.
  bool Reenter(CallQueue& queue);
  bool OfferToBlockedThread();

  bool NeedsExecutor() const;
  // Runs the method, or else fails the call with `refusal`. Returns the next task of the queue.
  io::Task* Execute(const std::optional<Error>& refusal);

  bool to_root_ = false;
  Call& call_;
  Ref target_;
  CallQueue* queue_ = nullptr;      // Where it waits or has its turn; otherwise null.
  CallQueue* reentered_ = nullptr;  // The queue whose holder it was offered to.
  std::atomic<CallQueue*> queued_in_{nullptr};
};

// While it lives, a method of a kYielding object on this thread is without its turn.
class Yield {
 public:
  // With kAlways, so is a method of a serial object.
  enum class If : bool { kYielding, kAlways };
  explicit Yield(If condition = If::kYielding) {
    if (CallScope::served() != nullptr) LeaveQueue(condition);
  }
  Yield(const Yield&) = delete;
  Yield& operator=(const Yield&) = delete;
  ~Yield() {
    if (queue_ != nullptr) queue_->Join();
  }

 private:
  void LeaveQueue(If condition);

  CallQueue* queue_ = nullptr;
};

}  // namespace objwire::calls
