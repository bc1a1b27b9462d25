// What each peer has made this node hold, over all its connections.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "objwire/client/io/locks.h"
#include "objwire/client/options.h"

namespace objwire::access {

enum class Item : std::uint8_t { kConnections, kNames, kWatches, kIntroductions, kStreams };

// Thread-safe.
class Account : public std::enable_shared_from_this<Account> {
 public:
  Account(std::string peer, const PeerLimits& limits) : peer_(std::move(peer)), limits_(limits) {}

  // Counts one item until the handle goes. At the limit it logs, and throws kOverloaded.
  Handle Take(Item item);
  std::size_t count(Item item) const { return counts_.at(static_cast<std::size_t>(item)); }

  void AddBytes(std::ptrdiff_t change) { bytes_ += change; }
  std::size_t bytes() const { return bytes_; }
  std::size_t byte_limit() const { return limits_.bytes.value_or(SIZE_MAX); }
  bool overdrawn() const { return bytes_ > byte_limit(); }

  const std::string& peer() const { return peer_; }

  // Of the updates that wait in the peer's watches.
  std::atomic<std::size_t> update_bytes{0};
  // Someone is about to look for the connections to close.
  std::atomic<bool> shedding{false};

 private:
  const std::string peer_;
  const PeerLimits limits_;
  std::array<std::atomic<std::size_t>, 5> counts_{};
  std::atomic<std::size_t> bytes_{0};
};

// Thread-safe. An account lasts while anything is charged to it.
class Accounts {
 public:
  explicit Accounts(const PeerLimits& limits) : limits_(limits) {}

  std::shared_ptr<Account> Of(const std::string& peer);

 private:
  const PeerLimits limits_;
  io::Mutex mutex_;
  std::map<std::string, std::weak_ptr<Account>> accounts_ OBJWIRE_GUARDED_BY(mutex_);
  std::size_t prune_at_ OBJWIRE_GUARDED_BY(mutex_) = 64;
};

}  // namespace objwire::access
