// What all the connections, proxies and calls of one node share. It knows nothing of the layers
// above it.
#pragma once

#include <array>
#include <memory>

#include "objwire/client/calls/chain.h"
#include "objwire/client/calls/connections.h"
#include "objwire/client/calls/deadlines.h"
#include "objwire/client/calls/membrane.h"
#include "objwire/client/calls/meter.h"
#include "objwire/client/calls/oneway_calls.h"
#include "objwire/client/io/environment.h"
#include "objwire/client/options.h"

namespace objwire::calls {

// Totals since the node started. A connection adds its traffic when it ends.
struct Counters {
  using ByCode =
      std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Code::kMisuse) + 1>;

  std::atomic<std::uint64_t> connections{0};
  std::atomic<std::uint64_t> calls{0};
  std::atomic<std::uint64_t> bytes_in{0};
  std::atomic<std::uint64_t> bytes_out{0};
  ByCode errors{};    // Calls that were answered with a failure.
  ByCode closures{};  // Connections that ended.
  // Calls from peers that were not flooding this node, as they come. See session/flood_meter.h.
  std::atomic<std::uint64_t> orderly_calls{0};
};

// Thread-safe, as are its parts. It outlives its Node for as long as any proxy or future does.
class NodeContext : public std::enable_shared_from_this<NodeContext> {
 public:
  // Throws kMisuse for options that cannot work.
  explicit NodeContext(NodeOptions options);

  const NodeOptions& options() const { return options_; }
  std::uint64_t id() const { return id_; }
  // The chain of the barriers that this node answers itself when they come back; see barrier.h.
  std::uint64_t barrier_chain() const { return barrier_chain_; }

  io::Scheduler& scheduler() const { return *scheduler_; }
  access::Accounts& accounts() { return accounts_; }
  Connections& connections() { return connections_; }
  Membrane& membrane() { return membrane_; }
  Deadlines& deadlines() { return deadlines_; }
  BlockedThreads& blocked_threads() { return blocked_threads_; }
  OnewayCalls& oneway_calls() { return oneway_calls_; }
  Meters& meters() { return meters_; }
  Counters& counters() { return counters_; }
  // Notified when a proxy that has turned a sender away can take calls again.
  io::Signal& window_opened() { return window_opened_; }

  // The deadline of a call that starts now on this thread.
  Clock::time_point Deadline() const;
  // Runs the program's code: on its executor if it has one.
  void Execute(std::function<void()> function);
  // Until it has, no thread is known to be the executor's.
  bool executor_has_run() const { return executor_has_run_; }
  // Withdraws an object of this process from all who hold it.
  void Revoke(const Ref& object);
  // Has Connections::Shed called for an account that is past its limit. Takes no session's lock.
  void ShedSoon(const std::shared_ptr<access::Account>& account);

  // In a forked child the node has no threads or sockets, and its locks may be held for ever.
  bool forked() const { return forks_ != io::ForkCount(); }
  void ThrowIfForked() const;

  // A node that is closing makes no new connections, and finishes the calls that it has.
  void BeginClosing() { closing_.request_stop(); }
  bool closing() const { return closing_.stop_requested(); }
  std::stop_token closing_token() const { return closing_.get_token(); }
  // Its drain_timeout is over: no more methods start, and no deadlines are kept.
  void Abandon();
  bool abandoned() const { return abandoned_.load(std::memory_order_relaxed); }

 private:
  const NodeOptions options_;
  const std::uint64_t id_ = io::RandomSecret();
  const std::uint64_t barrier_chain_ = io::RandomSecret();
  const std::uint32_t forks_ = io::ForkCount();
  std::stop_source closing_;
  std::atomic<bool> abandoned_{false};
  std::atomic<bool> executor_has_run_{false};

  const std::shared_ptr<io::Scheduler> scheduler_;
  access::Accounts accounts_;
  Connections connections_;
  Membrane membrane_{*this};
  Deadlines deadlines_{*this};
  BlockedThreads blocked_threads_;
  OnewayCalls oneway_calls_;
  Meters meters_;
  Counters counters_;
  io::Signal window_opened_;
};

}  // namespace objwire::calls
