#include "objwire/broker/topics.h"

#include "objwire/client/node/names.h"

namespace objwire::broker {

Ref Topics::Subscribe(const std::string& pattern, const Ref& sink, bool resumed) {
  node::CheckTopicPattern(pattern);
  const std::shared_ptr<calls::Feed> feed = calls::Feed::To(sink);
  if (resumed) feed->Push({pattern, std::nullopt, true});
  auto& table = pattern.find('*') == std::string::npos ? exact_ : wildcards_;
  const std::lock_guard lock(mutex_);
  table[pattern].insert(feed);
  return calls::MakeSubscription(Handle([self = shared_from_this(), &table, pattern, feed] {
                                   const std::lock_guard lock(self->mutex_);
                                   table[pattern].erase(feed);
                                   if (table[pattern].empty()) table.erase(pattern);
                                 }),
                                 nullptr);
}

void Topics::Deliver(const Update& update) {
  if (const auto exact = exact_.find(update.key); exact != exact_.end()) {
    for (const auto& feed : exact->second) feed->Push(update);
  }
  for (const auto& [pattern, feeds] : wildcards_) {
    if (!node::TopicMatches(pattern, update.key)) continue;
    for (const auto& feed : feeds) feed->Push(update);
  }
}

void Topics::Emit(const std::string& topic, const Value& value, const session::Link& emitter) {
  node::CheckTopic(topic);
  const std::lock_guard lock(mutex_);
  Deliver({topic, value});
  if (emitter.ended()) {
    // This ran after LinkEnded, so the gap must come again, behind it.
    if (!emitter.peer_said_goodbye()) Deliver({topic, std::nullopt, true});
  } else if (std::set<std::string>& topics = emitted_[&emitter]; topics.size() <= kMostRemembered) {
    topics.insert(topic);
  }
}

void Topics::LinkEnded(const session::Link& link) {
  const std::lock_guard lock(mutex_);
  const auto topics = emitted_.extract(&link);
  if (topics.empty() || link.peer_said_goodbye()) return;
  if (topics.mapped().size() <= kMostRemembered) {
    for (const std::string& topic : topics.mapped()) Deliver({topic, std::nullopt, true});
    return;
  }
  for (const auto* table : {&exact_, &wildcards_}) {
    for (const auto& [pattern, feeds] : *table) {
      for (const auto& feed : feeds) feed->Push({pattern, std::nullopt, true});
    }
  }
}

}  // namespace objwire::broker
