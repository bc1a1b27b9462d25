#include "objwire/client/feeds/open_feeds.h"

#include <set>

namespace objwire::feeds {
namespace {

struct OpenFeed {
  std::weak_ptr<Feed> feed;
  std::function<void()> finish;
};

struct OpenFeeds {
  io::Mutex mutex;
  // Those of one node are in the order listed.
  std::multimap<const calls::NodeContext*, OpenFeed> feeds OBJWIRE_GUARDED_BY(mutex);
  std::multiset<const calls::NodeContext*> producers OBJWIRE_GUARDED_BY(mutex);
  io::Signal producer_ended;
};

std::vector<OpenFeed> FeedsOf(const calls::NodeContext& node) {
  auto& open = io::OfThisProcess<OpenFeeds>();
  std::vector<OpenFeed> found;
  const io::Lock lock(open.mutex);
  for (auto [next, last] = open.feeds.equal_range(&node); next != last; ++next)
    found.push_back(next->second);
  return found;
}

}  // namespace

Handle ListOpenFeed(calls::NodeContext& node, const std::shared_ptr<Feed>& feed,
                    std::function<void()> finish) {
  auto& open = io::OfThisProcess<OpenFeeds>();
  const io::Lock lock(open.mutex);
  return Handle([&open, owner = node.shared_from_this(),
                 place = open.feeds.emplace(&node, OpenFeed{feed, std::move(finish)})] {
    if (owner->forked()) return;
    const io::Lock relock(open.mutex);
    open.feeds.erase(place);
  });
}

std::vector<Ref> FlushFeeds(const calls::NodeContext& node) {
  std::vector<Ref> sinks;
  for (const OpenFeed& open : FeedsOf(node)) {
    const std::shared_ptr<Feed> feed = open.feed.lock();
    if (Ref sink = feed != nullptr ? feed->Flush() : nullptr) sinks.push_back(std::move(sink));
  }
  return sinks;
}

void FinishFeeds(const calls::NodeContext& node) {
  for (const OpenFeed& open : FeedsOf(node)) {
    if (open.finish) open.finish();
  }
}

Handle ListProducer(const calls::NodeContext& node) {
  auto& open = io::OfThisProcess<OpenFeeds>();
  const io::Lock lock(open.mutex);
  return Handle([&open, place = open.producers.insert(&node)] {
    io::Lock relock(open.mutex);
    open.producers.erase(place);
    relock.Unlock();
    open.producer_ended.Notify();
  });
}

void AwaitProducers(calls::NodeContext& node, Clock::time_point deadline) {
  auto& open = io::OfThisProcess<OpenFeeds>();
  const auto all_ended = [&] {
    const io::Lock lock(open.mutex);
    return !open.producers.contains(&node);
  };
  open.producer_ended.WaitUntil(node.scheduler(), all_ended, deadline);
}

}  // namespace objwire::feeds
