#include "objwire/client/node/emitter.h"

#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {

void Emitter::Emit(std::string_view topic, const Value& value) {
  CheckTopic(topic);
  const Ref broker = core_.finder().BrokerRoot();
  if (state_ == State::kDisconnected) core_.Directory();  // It connects, or throws.
  if (state_ != State::kUnderPolicy) return broker.SendOneway<"emit:value:">(topic, value);

  io::Lock lock(mutex_);
  const bool allowed = allowed_.contains(topic);
  const std::uint64_t connection = connections_;
  lock.Unlock();
  if (allowed) return broker.SendOneway<"emit:value:">(topic, value);
  broker.Send<void, "emit:value:">(topic, value);
  lock.Relock();
  if (allowed_.size() == kMostTopics) allowed_.clear();
  if (connection == connections_) allowed_.emplace(topic);
}

void Emitter::OnConnected(bool under_policy) {
  const io::Lock lock(mutex_);
  ++connections_;
  allowed_.clear();
  state_ = under_policy ? State::kUnderPolicy : State::kUnrestricted;
}

}  // namespace objwire::nodes
