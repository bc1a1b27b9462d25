// Emits on the broker's topics.
#pragma once

#include <atomic>
#include <set>
#include <string>

#include "objwire/client/io/locks.h"
#include "objwire/runtime/value.h"

namespace objwire::nodes {

class Core;

// An emit is a one-way call, so its sender would not hear of a denial. Under a policy, the first
// one on each topic therefore waits for its answer. A right is lost only together with the
// connection, so that answer holds until then. Thread-safe.
class Emitter {
 public:
  explicit Emitter(Core& core) : core_(core) {}

  // As Node::Emit.
  void Emit(std::string_view topic, const Value& value);

  void OnConnected(bool under_policy);
  void OnDisconnected() { state_ = State::kDisconnected; }

 private:
  enum class State : std::uint8_t { kDisconnected, kUnrestricted, kUnderPolicy };

  static constexpr std::size_t kMostTopics = 65536;

  Core& core_;
  std::atomic<State> state_{State::kDisconnected};
  io::Mutex mutex_;
  std::uint64_t connections_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::set<std::string, std::less<>> allowed_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
