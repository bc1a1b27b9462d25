// A connection to one peer, as calls and routes see it. The session layer implements it.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "objwire/client/access/account.h"
#include "objwire/client/access/rights.h"
#include "objwire/runtime/internal/block.h"
#include "objwire/runtime/ref.h"

namespace objwire::calls {

class Call;

enum class PeerRole : std::uint8_t {
  kStranger,  // It has not logged in.
  kClient,    // It was let in, with the rights of its identity, and is charged for what it holds.
  kBroker,    // This node connected to it, or it is of the same cluster. It may vouch for callers.
};

// Never used twice in a process, and larger for a later connection.
enum class ConnectionId : std::uint64_t {};

// Thread-safe.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // The id of a call that has been handed to the connection, but has not been written.
  static constexpr std::uint32_t kNotYetSent = UINT32_MAX;

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ConnectionId id() const { return id_; }
  // Of the peer, for messages.
  const std::string& name() const { return name_; }
  PeerRole role() const { return role_.load(std::memory_order_relaxed); }
  // None until it has logged in. The result lasts as long as the connection.
  const access::Rights& rights() const { return *rights_.load(std::memory_order_acquire); }
  // What a client is charged to; null for any other role.
  virtual std::shared_ptr<access::Account> account() const = 0;

  // The peer, while it can map this process's memory.
  virtual Readers readers() const { return {}; }
  // What the watches and streams that are sent this way have in flight together.
  std::atomic<std::size_t>& credit_in_use() { return credit_in_use_; }

  // For calls that came from the peer; all three do nothing after the first Answer. `error` is null
  // for a result.
  virtual void Answer(std::uint32_t id, Call& call, std::string_view result,
                      std::span<const Ref> references, const Error* error) = 0;
  virtual void ReportWaiting(std::uint32_t id, const Call& call, const std::string& reason) = 0;
  virtual void ReportTiming(std::uint32_t id, const Call& call, wire::Timing timing) = 0;
  // For a call that was sent to the peer; does nothing if that has been answered.
  virtual void Cancel(std::uint32_t id, const Call& call) = 0;

  // The peer's root object. Calls may be sent at once; they leave after the hellos.
  virtual Ref RootProxy() = 0;
  // The objects that the peer holds, but for the root.
  virtual std::vector<Ref> Exports() const = 0;
  // If the peer holds `object`, tells it that the object takes no more calls.
  virtual void Revoke(const Ref& object) = 0;

  // Brings the account up to date, and returns how many bytes this connection is charged for.
  virtual std::size_t Recharge() = 0;
  // Tells the peer why, and ends the connection as soon as its I/O thread can.
  virtual void Cut(const Error& reason) = 0;
  // Whether the peer has logged in, and the connection has neither ended nor been cut.
  virtual bool usable() const = 0;

 protected:
  explicit Connection(std::string name) : name_(std::move(name)) {}
  ~Connection() = default;

  // `rights` must last as long as the connection.
  void SetPeer(PeerRole role, const access::Rights& rights) {
    rights_ = &rights;
    role_ = role;
  }

 private:
  static inline constinit std::atomic<std::uint64_t> last_id_{0};

  const ConnectionId id_{++last_id_};
  const std::string name_;
  std::atomic<const access::Rights*> rights_{access::Rights::None().get()};
  std::atomic<std::size_t> credit_in_use_{0};
  std::atomic<PeerRole> role_{PeerRole::kStranger};
};

}  // namespace objwire::calls
