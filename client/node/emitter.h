// Emits on the broker's topics.
#pragma once

#include <atomic>
#include <set>
#include <string>

#include "objwire/client/calls/call.h"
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

  void OnConnected(const Ref& broker, bool under_policy);
  // For any one-way call that was lost. The broker may never have heard of an emit's topic, so it
  // is told to give that a gap once it is back.
  void OnLost(const calls::Call& call);
  void OnDisconnected() { state_ = State::kDisconnected; }

 private:
  enum class State : std::uint8_t { kDisconnected, kUnrestricted, kUnderPolicy };

  static constexpr std::size_t kMostTopics = 65536;

  // Has the broker tell of a gap on each topic of which an emit was lost.
  void ReportLosses(const Ref& broker);

  Core& core_;
  std::atomic<State> state_{State::kDisconnected};
  io::Mutex mutex_;
  std::uint64_t connections_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::set<std::string, std::less<>> allowed_ OBJWIRE_GUARDED_BY(mutex_);
  std::set<std::string> lost_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
