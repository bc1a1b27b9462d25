#include "objwire/client/calls/oneway_calls.h"

#include "objwire/client/calls/barrier.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

Error NotAllArrived(const Ref& proxy, Code code) {
  return {code,
          "one-way calls to " + RouteOf(proxy)->Name() + " had not all arrived when " +
              (code == Code::kDeadline ? "the deadline passed" : "the wait was cancelled"),
          Ran::kMaybe};
}

}  // namespace

void OnewayCalls::Track(Route& route, CallPtr call, bool passes_promise) {
  if (!route.has_sent_oneway_.load(std::memory_order_acquire)) [[unlikely]] {
    const io::Lock lock(mutex_);
    if (proxies_.size() >= prune_at_) {
      std::erase_if(proxies_, [](const Weak& proxy) { return proxy.expired(); });
      prune_at_ = 2 * proxies_.size() + 64;
    }
    if (!route.has_sent_oneway_.exchange(true)) proxies_.emplace_back(route.self());
  }
  ++route.oneway_calls_;
  std::uint64_t number = 0;
  if (passes_promise) [[unlikely]] {
    const io::Lock lock(mutex_);
    with_promises_[number = ++last_with_promise_] = &route;
  }
  // The call keeps its proxy alive, and that the node.
  Call::WhenEnded(std::move(call), [this, number](const Call& ended) {
    if (ended.error() != nullptr) NoteFailure(*ended.error());
    if (ended.error() != nullptr && ended.error()->code() == Code::kPeerLost && when_lost_)
      when_lost_(ended);
    if (number != 0) [[unlikely]] {
      io::Lock lock(mutex_);
      with_promises_.erase(number);
      lock.Unlock();
      one_with_promise_ended_.Notify();
    }
    --RouteOf(ended.sent_to())->oneway_calls_;
  });
}

std::vector<Ref> OnewayCalls::ProxiesInUse() {
  io::Lock lock(mutex_);
  const std::vector<Weak> all = proxies_;
  lock.Unlock();
  std::vector<Ref> in_use;
  for (const Weak& weak : all) {
    if (Ref proxy = weak.Lock(); proxy && RouteOf(proxy)->oneway_calls_ != 0)
      in_use.push_back(std::move(proxy));
  }
  return in_use;
}

void OnewayCalls::AwaitDelivery(Clock::time_point deadline, const std::stop_token& stop,
                                std::span<const Ref> others) {
  // A call that is sent again can fall behind the barrier, so that takes another round.
  for (std::optional<std::uint64_t> retries; retries != retries_.load();) {
    retries = retries_;
    std::vector<CallPtr> barriers;
    for (const Ref& proxy : ProxiesInUse()) barriers.push_back(SendBarrier(proxy, deadline));
    for (const Ref& proxy : others) barriers.push_back(SendBarrier(proxy, deadline));
    const std::stop_callback cancel(stop, [&barriers] {
      for (const CallPtr& barrier : barriers) barrier->Interrupt(Code::kCancelled);
    });
    for (const CallPtr& barrier : barriers) {
      // If it fails in any other way, so have the calls before it.
      const Result<void> passed = Future<void>(barrier).TryGet();
      if (passed.ok()) continue;
      const Code code = passed.error().code();
      if (code == Code::kDeadline || code == Code::kCancelled)
        throw NotAllArrived(barrier->sent_to(), code);
    }
  }
  AwaitThoseWithPromises(deadline, stop);
}

void OnewayCalls::AwaitThoseWithPromises(Clock::time_point deadline, const std::stop_token& stop) {
  io::Lock lock(mutex_);
  if (with_promises_.empty()) return;
  const std::uint64_t last = last_with_promise_;
  const Ref proxy = with_promises_.begin()->second->self();
  lock.Unlock();
  const auto all_ended = [this, last] {
    const io::Lock relock(mutex_);
    return with_promises_.empty() || with_promises_.begin()->first > last;
  };
  if (!one_with_promise_ended_.WaitUntil(RouteOf(proxy)->node().scheduler(), all_ended, deadline,
                                         stop))
    throw NotAllArrived(proxy, stop.stop_requested() ? Code::kCancelled : Code::kDeadline);
}

void OnewayCalls::NoteFailure(const Error& error) {
  if (!expects_answers_ && error.code() == Code::kPeerLost) return;
  io::LogWarning("a one-way call failed: " + error.message());
  const io::Lock lock(mutex_);
  if (failures_++ == 0) first_failure_ = error;
}

std::optional<Error> OnewayCalls::TakeFailure() {
  const io::Lock lock(mutex_);
  const std::size_t count = std::exchange(failures_, 0);
  if (count == 0) return std::nullopt;
  return std::exchange(first_failure_, std::nullopt)
      .value()
      .Within(count == 1 ? "a one-way call failed"
                         : std::to_string(count) + " one-way calls failed, the first of them");
}

}  // namespace objwire::calls
