#include "objwire/client/calls/chain.h"

#include <algorithm>

#include "objwire/client/calls/call.h"

namespace objwire::calls {

constinit thread_local CallingThread* CallingThread::current_ = nullptr;

CallingThread& CallingThread::Adopt() { return io::PerThread<CallingThread>::Adopt(); }

bool CallingThread::Offer(std::uint64_t chain, io::Task* task) {
  io::Lock lock(lock_);
  const ChainWait* wait = waits_.load(std::memory_order_acquire);
  while (wait != nullptr && wait->chain_ != chain) wait = wait->outer_;
  if (wait == nullptr) return false;
  offered_.Push(task);
  has_offered_.store(true, std::memory_order_release);
  io::Thread& thread = wait->thread_;
  lock.Unlock();
  thread.Wake();
  return true;
}

void CallingThread::RunOffered() {
  ++nesting_;
  for (;;) {
    io::Lock lock(lock_);
    io::Task* const task = offered_.Pop();
    has_offered_.store(!offered_.empty(), std::memory_order_release);
    lock.Unlock();
    if (task == nullptr) break;
    static_cast<Execution*>(task)->RunOnBlockedThread();
  }
  --nesting_;
}

std::uint64_t CallingThread::NewChain() {
  const std::uint64_t prepared = std::exchange(next_chain_, 0);
  return prepared != 0 && next_chain_forks_ == io::ForkCount() ? prepared : io::RandomSecret();
}

void CallingThread::PrepareNewChain() {
  next_chain_ = io::RandomSecret();
  next_chain_forks_ = io::ForkCount();
}

BlockedThreads::Blocked BlockedThreads::Find(std::uint64_t chain) {
  if (!any_.load(std::memory_order_relaxed)) return {};
  const io::Lock lock(lock_);
  const auto last = std::ranges::find_last(waits_, chain, &ChainWait::chain_);
  return last.empty() ? Blocked{} : Blocked{&last.front()->calling_, &last.front()->thread_};
}

void BlockedThreads::Add(const ChainWait& wait) {
  const io::Lock lock(lock_);
  waits_.push_back(&wait);
  any_.store(true, std::memory_order_relaxed);
}

void BlockedThreads::Remove(const ChainWait& wait) {
  const io::Lock lock(lock_);
  waits_.erase(std::ranges::find_last(waits_, &wait).begin());
  any_.store(!waits_.empty(), std::memory_order_relaxed);
}

ChainWait::ChainWait(NodeContext& node, std::uint64_t chain) : node_(node), chain_(chain) {
  calling_.waits_.store(this, std::memory_order_release);
  node_.blocked_threads().Add(*this);
}

ChainWait::~ChainWait() {
  node_.blocked_threads().Remove(*this);
  io::Lock lock(calling_.lock_);
  while (!calling_.offered_.empty()) {
    lock.Unlock();
    calling_.RunOffered();
    lock.Relock();
  }
  calling_.waits_.store(outer_, std::memory_order_release);
}

void ChainWait::Await(const Call& call) {
  const auto has_offered = [this] { return calling_.has_offered_.load(std::memory_order_acquire); };
  while (!call.done()) {
    node_.scheduler().WaitUntil([&] { return call.done() || has_offered(); });
    if (has_offered()) calling_.RunOffered();
  }
}

}  // namespace objwire::calls
