// The one-way calls that this process has sent through one node. Nobody waits for them, so this
// keeps their failures for the program, and can wait for them before the process ends.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "objwire/client/io/clock.h"
#include "objwire/client/io/locks.h"
#include "objwire/client/io/signal.h"
#include "objwire/runtime/internal/counted.h"
#include "objwire/runtime/ref.h"

namespace objwire::calls {

class Call;
class Route;

// Thread-safe.
class OnewayCalls {
 public:
  // For a call that has been handed to `route`, and had not ended when its sender moved on.
  // With `passes_promise`, its receiver may have to ask this process what an argument stands for.
  void Track(Route& route, internal::Counted<Call> call, bool passes_promise);
  // One of them was refused or lost, and will be sent again.
  void NoteRetry() { ++retries_; }

  bool any_unfinished() { return !ProxiesInUse().empty(); }
  // Blocks until each call so far has reached its object, or has failed. From there it runs even if
  // this process ends. One that passes a promise must have ended. Throws kDeadline or kCancelled.
  // It also waits for what the library has sent to `others`.
  void AwaitDelivery(Clock::time_point deadline, const std::stop_token& stop,
                     std::span<const Ref> others = {});
  // The node is about to end its connections, and all calls have been delivered. So a call whose
  // answer is lost from now on has not failed.
  void ExpectNoAnswers() { expects_answers_ = false; }

  // Before any is sent. `notice` must not block. It is told of each call that was lost on its way.
  void WhenLost(std::function<void(const Call&)> notice) { when_lost_ = std::move(notice); }

  // The first failure since this was last called.
  std::optional<Error> TakeFailure();

 private:
  std::vector<Ref> ProxiesInUse();
  void AwaitThoseWithPromises(Clock::time_point deadline, const std::stop_token& stop);
  void NoteFailure(const Error& error);

  std::function<void(const Call&)> when_lost_;
  std::atomic<std::uint64_t> retries_{0};
  std::atomic<bool> expects_answers_{true};
  io::Signal one_with_promise_ended_;

  io::Mutex mutex_;
  std::vector<Weak> proxies_ OBJWIRE_GUARDED_BY(mutex_);  // Each that has had a one-way call.
  std::size_t prune_at_ OBJWIRE_GUARDED_BY(mutex_) = 64;
  // The routes of the unfinished calls that pass a promise, numbered in the order sent.
  std::map<std::uint64_t, Route*> with_promises_ OBJWIRE_GUARDED_BY(mutex_);
  std::uint64_t last_with_promise_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::optional<Error> first_failure_ OBJWIRE_GUARDED_BY(mutex_);
  std::size_t failures_ OBJWIRE_GUARDED_BY(mutex_) = 0;
};

}  // namespace objwire::calls
