// Re-entry. A thread that is blocked in a send runs the calls that come back along that send's
// chain. If A calls B and B calls A, the second call would otherwise wait in A's queue behind the
// method that is waiting for it: a deadlock.
#pragma once

#include <atomic>
#include <vector>

#include "objwire/client/io/task.h"
#include "objwire/client/io/thread.h"
#include "objwire/proto/buffer.h"

namespace objwire {
struct Explanation;
}

namespace objwire::calls {

class Call;
class ChainWait;
class NodeContext;

// What the calls of one thread share. Reused after its thread ends and never freed, so any thread
// may Offer to it at any time.
class CallingThread {
 public:
  static CallingThread& Current() { return current_ != nullptr ? *current_ : Adopt(); }

  // Any thread. If this one is in a send of `chain`, has it run `task` and returns true.
  bool Offer(std::uint64_t chain, io::Task* task);

  // The rest is for the thread itself.
  // The secret of a new chain.
  std::uint64_t NewChain();
  // Draws the next secret now, while the thread has nothing to do but wait.
  void PrepareNewChain();
  // How many re-entrant calls it is running, one within another.
  std::uint32_t nesting() const { return nesting_; }

  Explanation* wanted_explanation = nullptr;  // Of its next blocking call.
  proto::Buffer spare_buffer;

 private:
  friend ChainWait;
  friend io::PerThread<CallingThread>;

  void Reset() {
    spare_buffer = {};
    next_chain_ = 0;
  }
  static CallingThread& Adopt();
  void RunOffered();

  static constinit thread_local CallingThread* current_;

  std::uint64_t next_chain_ = 0;
  std::uint32_t next_chain_forks_ = 0;  // A forked child must not use what its parent will.
  std::uint32_t nesting_ = 0;

  io::SpinLock lock_;
  // Its sends, innermost first. One is added without the lock, and removed with it.
  std::atomic<const ChainWait*> waits_{nullptr};
  io::TaskQueue offered_ OBJWIRE_GUARDED_BY(lock_);
  std::atomic<bool> has_offered_{false};
};

// The threads that are in a blocking send through one node. Thread-safe.
class BlockedThreads {
 public:
  struct Blocked {
    CallingThread* calling = nullptr;
    io::Thread* thread = nullptr;
  };
  // The one that most recently began to wait in `chain`; null if there is none.
  Blocked Find(std::uint64_t chain);

 private:
  friend ChainWait;
  void Add(const ChainWait& wait);
  void Remove(const ChainWait& wait);

  io::SpinLock lock_;
  std::vector<const ChainWait*> waits_ OBJWIRE_GUARDED_BY(lock_);
  std::atomic<bool> any_{false};
};

// One blocking send, on its thread's stack. The thread takes the calls of the chain from before the
// send leaves until its answer is in, also while it is running one of them: the answer of that one
// leaves before the thread is back to waiting, and the chain's next call can come in between.
class ChainWait {
 public:
  ChainWait(NodeContext& node, std::uint64_t chain);
  ChainWait(const ChainWait&) = delete;
  ChainWait& operator=(const ChainWait&) = delete;
  // Runs what has been offered meanwhile.
  ~ChainWait();

  // Blocks until `call` is done, running what is offered.
  void Await(const Call& call);

 private:
  friend BlockedThreads;
  friend CallingThread;

  NodeContext& node_;
  const std::uint64_t chain_;
  CallingThread& calling_ = CallingThread::Current();
  io::Thread& thread_ = io::Thread::Current();
  const ChainWait* const outer_ = calling_.waits_.load(std::memory_order_relaxed);
};

}  // namespace objwire::calls
