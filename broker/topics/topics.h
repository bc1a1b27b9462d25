// Passes what is emitted on a topic to the subscribers whose patterns match it.
//
// In a cluster, a broker subscribes at each other broker to the patterns that its own clients have.
// What comes that way goes to those clients alone, so nothing travels in a circle or arrives twice.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "objwire/broker/directory/other_brokers.h"
#include "objwire/broker/topics/pattern_table.h"
#include "objwire/client/feeds/watch.h"
#include "objwire/client/session/session.h"

namespace objwire::broker {

// Thread-safe.
class Topics : public std::enable_shared_from_this<Topics> {
 public:
  enum class Subscriber : bool { kClient, kBroker };
  using Answer = std::function<void(const Result<Ref>&)>;

  Topics(calls::NodeContext& context, const OtherBrokers& brokers)
      : context_(context.shared_from_this()), brokers_(brokers) {}

  // Answers with the subscription object, once the other brokers know of it.
  void Subscribe(const std::string& pattern, const Ref& sink, bool resumed, Subscriber subscriber,
                 const Answer& answer);
  // `emitter` is null for the broker's own process.
  void Emit(const std::string& topic, Value value, const session::Session* emitter);

  void Deliver(const Update& update);

  // What an emitter had on its way when its connection broke is lost, so its topics get a gap.
  void SessionEnded(const session::Session& session);
  // Whatever that broker's clients emit while there is no link is lost too.
  void Linked(std::uint64_t broker);
  void Unlinked();

 private:
  // By age and not by address, so that subscribers are served in the same order in every run.
  struct OlderWatch {
    bool operator()(const auto& a, const auto& b) const { return a->serial() < b->serial(); }
  };
  using Watches = std::set<std::shared_ptr<feeds::Watch>, OlderWatch>;
  struct Upstream;
  struct Audience {
    Watches clients;
    Watches brokers;
    std::shared_ptr<Upstream> upstream;  // While there are clients.
  };

  // The topics of one connection, which are charged to its peer.
  struct Emitted {
    Emitted() = default;
    Emitted(const Emitted&) = delete;
    Emitted& operator=(const Emitted&) = delete;
    ~Emitted();
    void Add(const std::string& topic, const session::Session& emitter);

    std::set<std::string> topics;
    bool too_many = false;  // Its loss is then a gap on all topics.
    std::shared_ptr<access::Account> account;
    std::ptrdiff_t charged_bytes = 0;
  };

  void Unsubscribe(const std::string& pattern, const std::shared_ptr<feeds::Watch>& watch);
  void SubscribeAt(std::uint64_t broker, const std::shared_ptr<Upstream>& upstream, bool resumed);
  void DeliverFromAfar(const std::string& pattern, const Update& update);
  void MarkGapEverywhere(bool for_brokers_too);

  const std::shared_ptr<calls::NodeContext> context_;
  const OtherBrokers& brokers_;
  std::mutex mutex_;
  PatternTable<Audience> audiences_;
  std::unordered_map<const session::Session*, Emitted> emitted_;
};

}  // namespace objwire::broker
