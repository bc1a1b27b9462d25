#include "objwire/client/node/emitter.h"

#include "objwire/client/calls/arguments.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"
#include "objwire/client/node/uplink.h"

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

void Emitter::OnConnected(const Ref& broker, bool under_policy) {
  ReportLosses(broker);  // Before any new emit can leave.
  io::Lock lock(mutex_);
  ++connections_;
  allowed_.clear();
  state_ = under_policy ? State::kUnderPolicy : State::kUnrestricted;
  lock.Unlock();
  ReportLosses(broker);
}

void Emitter::OnLost(const calls::Call& call) {
  if (call.message().name() != "emit:value:") return;
  const Result<std::string> topic = Try([&call] { return calls::KeyNamedBy(call); });
  if (!topic.ok()) return;
  io::Lock lock(mutex_);
  lost_.insert(topic.value());
  lock.Unlock();
  // A call may end only after the next connection has opened.
  if (state_ != State::kDisconnected) ReportLosses(core_.finder().BrokerRoot());
}

void Emitter::ReportLosses(const Ref& broker) {
  io::Lock lock(mutex_);
  const std::set<std::string> lost = std::exchange(lost_, {});
  lock.Unlock();
  for (const std::string& topic : lost) {
    calls::Call::WhenEnded(
        calls::SendTyped<void, "lostOn:">(core_.context(), broker, std::nullopt, topic),
        [core = core_.weak_from_this(), topic](const calls::Call& call) {
          const auto alive = core.lock();
          if (alive == nullptr || call.error() == nullptr || !Uplink::IsTransient(*call.error()))
            return;
          const io::Lock relock(alive->emitter().mutex_);
          alive->emitter().lost_.insert(topic);
        });
  }
}

}  // namespace objwire::nodes
