// What runs a node's work: its I/O, its timers and its tasks.
//
// At any moment at most one thread does a scheduler's I/O. That is "the I/O thread", though which
// thread it is can change. What is marked as the I/O thread's needs no lock. The I/O thread never
// blocks, and runs none of the program's code; that runs in tasks, on workers.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "objwire/client/io/task.h"
#include "objwire/client/io/thread.h"
#include "objwire/client/io/timers.h"
#include "objwire/runtime/ref.h"

namespace objwire::io {

class Network;

// The incoming ring of a connection in shared memory. For the I/O thread.
class PolledRing {
 public:
  // Reads and parses what has arrived, without blocking; true if there was any.
  virtual bool Poll() = 0;
  // Asks the peer for a wake-up, on which the ring calls StartPolling again. Returns false if there
  // is input already.
  virtual bool RequestWakeUp() = 0;
  virtual bool PeerSharesCore() const = 0;

 protected:
  ~PolledRing() = default;
};

class Flushable {
 public:
  // Writes what is queued, without blocking.
  virtual void FlushQueued() = 0;

 protected:
  ~Flushable() = default;
};

// A borrowed predicate.
class Condition {
 public:
  template <class F>
  Condition(const F& function)
      : function_(&function),
        call_([](const void* erased) { return (*static_cast<const F*>(erased))(); }) {}
  bool operator()() const { return call_(function_); }

 private:
  const void* function_;
  bool (*call_)(const void*);
};

// Thread-safe, except where marked.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  virtual ~Scheduler() = default;

  virtual void Start() = 0;
  // Ends the threads, leaving behind any whose task outlasts `patience`. Timers are dropped, and
  // tasks then run where they are posted. Close all transports first. Not for a worker.
  virtual void Stop(Clock::duration patience) = 0;

  // Task::Label says when it starts.
  virtual void PostTask(Task* task) = 0;
  // For the node's own work, which must not wait for a call or a task. It starts in the order
  // posted, even while the program's code has every worker that it may have. An exception is
  // logged.
  void Post(std::function<void()> function, Clock::duration delay = {});
  // For a function that runs the program's code.
  void PostForProgram(std::function<void()> function);
  // For what may wait for the operating system. Runs `function`, which must not throw, on a thread
  // of its own.
  virtual void Spawn(std::function<void()> function) = 0;
  // `handler` must not block. It is dropped if the scheduler has stopped.
  void RunOnIoThread(std::function<void()> handler, Clock::duration delay = {});

  // Blocks until `done()`, or else returns false at the deadline. Whoever makes `done` true must
  // Wake this thread. Meanwhile it runs the thread's WhileWaiting check, and may do the I/O.
  bool WaitUntil(Condition done, Deadline deadline = {});

  // Flushes `output` before the I/O thread next waits. False if the scheduler has stopped.
  virtual bool FlushSoon(std::shared_ptr<Flushable> output) = 0;
  // Whether `thread` will come back for more work, and so can leave writes to pile up.
  virtual bool InBatch(const Thread& thread) const = 0;
  // Has a worker take the I/O if it is free, as it is between two calls of a thread that does its
  // own.
  virtual void EnsureIoThread() = 0;

  virtual Network& network() = 0;

  // The rest is for the I/O thread.
  virtual Timers& timers() = 0;
  // One for all transports, so its content lasts only until the next read.
  virtual std::span<char> read_buffer() = 0;
  // A ring is polled until it has been quiet for a while, and then asked to RequestWakeUp.
  virtual void StartPolling(PolledRing* ring) = 0;
  virtual void StopPolling(PolledRing* ring) = 0;
  // Has a worker drop `last`, whose destructor is the program's code.
  virtual void DropOnWorker(Ref last) = 0;

 protected:
  Scheduler() = default;

  static Task* MakeTask(Task::Owner owner, std::function<void()> function);

 private:
  virtual void PostHandler(std::function<void()> handler) = 0;
  // As WaitUntil, without the check.
  virtual void Block(Thread& thread, Condition done, Deadline deadline) = 0;
};

}  // namespace objwire::io
