// Passes what is emitted on a topic to the subscribers whose patterns match it.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "objwire/client/calls/feed.h"
#include "objwire/client/session/link.h"

namespace objwire::broker {

// Thread-safe.
class Topics : public std::enable_shared_from_this<Topics> {
 public:
  // Returns the subscription object.
  Ref Subscribe(const std::string& pattern, const Ref& sink, bool resumed);
  void Emit(const std::string& topic, Value value, const session::Link& emitter);

  // What an emitter had on its way when its connection broke is lost, so its topics get a gap.
  void LinkEnded(const session::Link& link);

 private:
  using Feeds = std::set<std::shared_ptr<calls::Feed>>;

  // Past this many topics, the loss of an emitter is a gap on all of them.
  static constexpr std::size_t kMostRemembered = 1024;

  void Deliver(Update update);

  std::mutex mutex_;
  std::map<std::string, Feeds> exact_;
  std::map<std::string, Feeds> wildcards_;
  std::unordered_map<const session::Link*, std::set<std::string>> emitted_;
};

}  // namespace objwire::broker
