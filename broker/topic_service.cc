// The part of a broker's root that takes emits and subscriptions.
#include "objwire/broker/service.h"

namespace objwire::broker {
namespace {

class TopicService : public Service {
 public:
  using Service::Service;

  void Emit(const std::string& topic, Value value) const {
    nodes::CheckTopic(topic);
    parts()->topics->Emit(topic, std::move(value), CallersSession().get());
  }

  void NoteLoss(const std::string& topic) const {
    nodes::CheckTopic(topic);
    parts()->topics->Deliver({topic, std::nullopt, true});
  }

  template <Topics::Subscriber kSubscriber>
  void Subscribe(const std::string& pattern, const Ref& sink, bool resumed,
                 Reply<Ref> reply) const {
    Answer(std::move(reply), [&](const auto& done) {
      nodes::CheckTopicPattern(pattern);
      parts()->topics->Subscribe(pattern, sink, resumed, kSubscriber, done);
    });
  }
};

}  // namespace

ServiceClass DefineTopicService(calls::Permissions& permissions) {
  using enum Topics::Subscriber;
  constexpr auto kNamed = calls::Permission::Subject::kFirstArgument;
  Builder<TopicService> service = Define<TopicService>("objwire.BrokerTopics");
  permissions.Declare(service, "emit:value:", Needs(wire::Rights::PUBLISH, kNamed),
                      &TopicService::Emit);
  permissions.Declare(service, "lostOn:", Needs(wire::Rights::PUBLISH, kNamed),
                      &TopicService::NoteLoss);
  permissions.Declare(service, "watchTopic:sink:resumed:", Needs(wire::Rights::WATCH, kNamed),
                      &TopicService::Subscribe<kClient>, kIdempotent);
  permissions.Declare(service, "watchTopicHere:sink:resumed:", calls::kBrokersOnly,
                      &TopicService::Subscribe<kBroker>, kIdempotent);
  return Register(service);
}

}  // namespace objwire::broker
