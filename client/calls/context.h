// What all the connections, proxies and calls of one node share.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "objwire/client/access/account.h"
#include "objwire/client/access/rights.h"
#include "objwire/client/calls/probe.h"
#include "objwire/client/io/process.h"
#include "objwire/client/io/scheduler.h"
#include "objwire/client/options.h"
#include "objwire/runtime/internal/counted.h"

namespace objwire::calls {

class Call;
class Peer;
struct GuardTable;

// Totals since the node started. A connection adds its traffic when it ends.
struct Counters {
  std::atomic<std::uint64_t> connections{0};
  std::atomic<std::uint64_t> calls{0};
  std::atomic<std::uint64_t> bytes_in{0};
  std::atomic<std::uint64_t> bytes_out{0};
  // By Code: calls that were answered with a failure, and connections that were closed for one.
  using ByCode =
      std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Code::kMisuse) + 1>;
  ByCode errors{};
  ByCode closures{};
};

// Thread-safe. It outlives its Node for as long as any proxy or future does.
class Context : public std::enable_shared_from_this<Context> {
 public:
  explicit Context(NodeOptions options);
  ~Context();

  const NodeOptions& options() const { return options_; }
  std::uint64_t id() const { return id_; }
  io::Scheduler& scheduler() const { return *scheduler_; }
  access::Accounts& accounts() { return accounts_; }
  GuardTable& guards() const { return *guards_; }

  // In a forked child the node has no threads or sockets, and its locks may be held for ever.
  bool forked() const { return forks_ != io::ForkCount(); }
  void ThrowIfForked() const;

  // The deadline of a call that starts now on this thread.
  Clock::time_point Deadline() const;

  // Runs the program's code: on its executor if it has one.
  void Execute(std::function<void()> function);

  // Ends `call` at its deadline while it is held anywhere but on a connection, which has its own
  // timer.
  void KeepDeadline(internal::Counted<Call> call);

  // The threads that are blocked in a send, for calls that come back along their chain.
  void AddWaiter(io::Thread& thread);
  void RemoveWaiter(io::Thread& thread);
  io::Thread* FindWaiter(std::uint64_t chain);

  // Senders that found a queue full wait for this number to change.
  std::uint64_t room_changes() const { return room_changes_.load(); }
  void NoteRoom();
  // False if the deadline or a stop came first.
  bool AwaitRoom(std::uint64_t seen, Clock::time_point deadline, const std::stop_token& stop);

  // The node has begun to close.
  std::atomic<bool> closed{false};
  // Its drain_timeout is over: no more methods start, and no deadlines are kept.
  void Abandon();
  bool abandoned() const { return abandoned_.load(std::memory_order_relaxed); }

  // These are set before the node starts.
  // Tells the peers that hold `object` that it takes no more calls. `holder` is null unless it is
  // known to be the only one, and is only compared.
  std::function<void(const Ref& object, const Peer* holder)> revoke = [](auto&&...) {};
  // The node's own root object, which never runs on the executor.
  const internal::Object* root = nullptr;
  // Closes connections of a peer that is past its limit on memory. It does so later, not at once.
  std::function<void(const std::shared_ptr<access::Account>&)> shed = [](const auto& /*peer*/) {};
  // Who holds this node's objects. It may block.
  std::function<std::vector<Holding>()> holders;
  // Set in a broker alone, which also tells the next node whose call it is relaying.
  std::function<access::RightsPtr(const std::string& identity)> rights_of;

  Counters counters;
  Meters meters;
  // Received from peers that had few unanswered. See Session::TakeRestOwed.
  std::atomic<std::uint64_t> modest_calls{0};

 private:
  void Sweep();

  const NodeOptions options_;
  const std::uint64_t id_ = io::RandomSecret();
  const std::uint32_t forks_ = io::ForkCount();
  const std::shared_ptr<io::Scheduler> scheduler_;
  access::Accounts accounts_;
  const std::unique_ptr<GuardTable> guards_;

  std::mutex timed_mutex_;
  std::vector<internal::Counted<Call>> timed_;
  bool sweeping_ = false;
  std::atomic<bool> abandoned_{false};

  internal::SpinLock waiters_lock_;
  std::vector<io::Thread*> waiters_;
  std::atomic<bool> has_waiters_{false};
  std::vector<io::Thread*> wanting_room_;
  std::atomic<std::uint64_t> room_changes_{0};
};

}  // namespace objwire::calls
