// Runs a call on an object of this process.
#pragma once

#include <atomic>
#include <optional>

#include "objwire/client/calls/call_queue.h"
#include "objwire/runtime/imp.h"

namespace objwire::calls {

class Call;

// Part of its Call, on which it holds a count from Begin until the method has returned.
class Service final : public io::Task, public Ticket {
 public:
  explicit Service(Call& call) : call_(call) {}

  // Refuses a selector that `object` does not export. Otherwise fixes the call's place in the
  // object's order, and has a thread run it. Runs none of the program's code.
  static void Begin(internal::Counted<Call> call, Ref object);

  // Runs what came back to a waiting thread.
  static void RunMail(io::Thread& thread);

  // These two need the call's lock. After a true Withdraw, call RejectWithdrawn without it.
  bool Withdraw();
  void Dequeued() { queued_in_.store(nullptr, std::memory_order_relaxed); }
  void RejectWithdrawn(Error error);

 private:
  friend class Yield;

  io::Task* Run() override { return Execute(std::nullopt); }
  io::Task* Granted(const io::Scheduler* scheduler) override;
  void WaitedBehind(std::string_view selector, std::string_view caller,
                    std::size_t others) override;

  bool Enter(CallQueue& queue);
  bool Reenter(CallQueue& queue);
  bool MailToWaiter();
  bool NeedsExecutor() const;
  io::Task* Execute(const std::optional<Error>& refusal);
  void Invoke();
  void AnswerWith(const Type& type, void* value, bool same_form);
  void AnswerLater(internal::PromisePtr promise);
  void Raise(Error error);

  Call& call_;
  Ref target_;
  CallQueue* queue_ = nullptr;  // Null if the call needs none, or re-enters.
  CallQueue* reentered_ = nullptr;
  std::atomic<CallQueue*> queued_in_{nullptr};
};

// While it lives, a method of a kYielding object on this thread is without its turn.
class Yield {
 public:
  Yield();
  Yield(const Yield&) = delete;
  Yield& operator=(const Yield&) = delete;
  ~Yield();

 private:
  CallQueue* queue_ = nullptr;
};

}  // namespace objwire::calls
