#include "objwire/broker/topics.h"

#include "objwire/client/node/names.h"

namespace objwire::broker {

Ref Topics::Subscribe(const std::string& pattern, const Ref& sink, bool resumed) {
  nodes::CheckTopicPattern(pattern);
  const std::shared_ptr<calls::Feed> feed = calls::Feed::To(sink);
  if (resumed) feed->Push({pattern, std::nullopt, true});
  auto& table = pattern.find('*') == std::string::npos ? exact_ : wildcards_;
  const std::lock_guard lock(mutex_);
  table[pattern].insert(feed);
  return calls::MakeSubscription(feed, Handle([self = shared_from_this(), &table, pattern, feed] {
                                   const std::lock_guard lock(self->mutex_);
                                   table[pattern].erase(feed);
                                   if (table[pattern].empty()) table.erase(pattern);
                                 }),
                                 nullptr);
}

void Topics::Deliver(Update update) {
  std::vector<std::shared_ptr<calls::Feed>> matching;
  {
    const std::lock_guard lock(mutex_);
    if (const auto exact = exact_.find(update.key); exact != exact_.end())
      matching.assign(exact->second.begin(), exact->second.end());
    for (const auto& [pattern, feeds] : wildcards_) {
      if (nodes::TopicMatches(pattern, update.key))
        matching.insert(matching.end(), feeds.begin(), feeds.end());
    }
  }
  // Outside the mutex, as an update that a full feed drops may hold a subscription.
  const auto shared = std::make_shared<const Update>(std::move(update));
  for (const auto& feed : matching) feed->Push(shared);
}

void Topics::Emit(const std::string& topic, Value value, const session::Link& emitter) {
  nodes::CheckTopic(topic);
  Deliver({topic, std::move(value)});
  std::unique_lock lock(mutex_);
  if (!emitter.ended()) {
    if (std::set<std::string>& topics = emitted_[&emitter]; topics.size() <= kMostRemembered)
      topics.insert(topic);
    return;
  }
  lock.unlock();
  // This ran after LinkEnded, so the gap must come again, behind it.
  if (!emitter.peer_said_goodbye()) Deliver({topic, std::nullopt, true});
}

void Topics::LinkEnded(const session::Link& link) {
  std::unique_lock lock(mutex_);
  const auto topics = emitted_.extract(&link);
  if (topics.empty() || link.peer_said_goodbye()) return;
  if (topics.mapped().size() <= kMostRemembered) {
    lock.unlock();
    for (const std::string& topic : topics.mapped()) Deliver({topic, std::nullopt, true});
    return;
  }
  const std::array tables = {exact_, wildcards_};
  lock.unlock();
  for (const auto& table : tables) {
    for (const auto& [pattern, feeds] : table) {
      for (const auto& feed : feeds) feed->Push({pattern, std::nullopt, true});
    }
  }
}

}  // namespace objwire::broker
