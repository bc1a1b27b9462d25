// What a session's locked section leaves to be done once the lock is released. Ending a call, or
// dropping a call or a reference, can come back into this session or go into another, so none of
// that may happen under the lock.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "objwire/client/calls/call.h"
#include "objwire/client/session/output.h"

namespace objwire::session {

// It lives on one thread's stack, and allocates nothing for the usual call.
class Followup {
 public:
  Followup() = default;
  Followup(const Followup&) = delete;
  Followup& operator=(const Followup&) = delete;

  void WantWrite(Urgency urgency) { write_ = std::max(write_.value_or(urgency), urgency); }
  // The session's timer must fire by then.
  void NoteDeadline(const io::Deadline& deadline) {
    if (deadline) deadline_ = std::min(deadline_, *deadline);
  }
  void NoteWindowOpened() { window_opened_ = true; }

  // Run does these in the order in which they are declared, and each kind in the order given.
  void MarkGone(std::vector<Ref> proxies) { More().gone = std::move(proxies); }
  // `remote` now stands for the result of `call`, at the peer.
  void BindPromise(const calls::Call& call, const calls::Passage& passage, Ref remote) {
    More().promises.push_back({call.promise(), std::move(remote), passage});
  }
  // For a call that waits outside the table which the session's timer looks through.
  void KeepDeadline(calls::CallPtr call) { More().waiting.push_back(std::move(call)); }
  void Reject(calls::CallPtr call, Error error) {
    More().rejected.emplace_back(std::move(call), std::move(error));
  }
  void Cancel(calls::CallPtr call) { More().cancelled.push_back(std::move(call)); }
  void Drop(calls::CallPtr call) { More().dropped_calls.push_back(std::move(call)); }
  void Drop(std::vector<Ref> references) {
    if (!references.empty()) More().dropped.push_back(std::move(references));
  }

  bool empty() const { return !write_ && !window_opened_ && rare_ == nullptr; }
  // For the writer, which is about to write anyway.
  void LeaveWriteToCaller() { write_.reset(); }
  const std::optional<Urgency>& write() const { return write_; }
  Clock::time_point earliest_deadline() const { return deadline_; }

  // Does all but the write and the timer, which are the session's.
  void Run(calls::NodeContext& node, const calls::Connection& connection) {
    if (rare_ != nullptr) [[unlikely]]
      RunRare(node, connection);
    if (window_opened_) node.window_opened().Notify();
  }

 private:
  struct Rare {
    struct Promise {
      Ref promise;
      Ref remote;
      calls::Passage passage;
    };
    std::vector<Ref> gone;
    std::vector<Promise> promises;
    std::vector<calls::CallPtr> waiting;
    std::vector<std::pair<calls::CallPtr, Error>> rejected;
    std::vector<calls::CallPtr> cancelled;
    std::vector<calls::CallPtr> dropped_calls;
    std::vector<std::vector<Ref>> dropped;
  };

  Rare& More() { return rare_ != nullptr ? *rare_ : *(rare_ = std::make_unique<Rare>()); }
  void RunRare(calls::NodeContext& node, const calls::Connection& connection);

  std::optional<Urgency> write_;
  bool window_opened_ = false;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::unique_ptr<Rare> rare_;
};

}  // namespace objwire::session
