// The watches and streams that a node is sending, so that it can finish them before it ends.
#pragma once

#include "objwire/client/feeds/feed.h"

namespace objwire::feeds {

// Lists `feed` until the handle goes. `finish` may be empty.
Handle ListOpenFeed(calls::NodeContext& node, const std::shared_ptr<Feed>& feed,
                    std::function<void()> finish);

// Sends all that is waiting in them. Returns the sinks that have yet to answer.
std::vector<Ref> FlushFeeds(const calls::NodeContext& node);
// Tells each watch that it has had its last update.
void FinishFeeds(const calls::NodeContext& node);

// For the thread that writes a stream, while it runs.
Handle ListProducer(const calls::NodeContext& node);
void AwaitProducers(calls::NodeContext& node, Clock::time_point deadline);

}  // namespace objwire::feeds
