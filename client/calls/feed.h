// The publisher's end of a watch: for events, property changes and topics alike.
#pragma once

#include <deque>
#include <memory>

#include "objwire/client/calls/node_context.h"
#include "objwire/client/update.h"

namespace objwire::calls {

// Sends updates to one sink in order, one batch at a time. Push never waits: when a slow sink lets
// too many pile up, the oldest are dropped and the next is marked as following a gap. Thread-safe.
class Feed : public std::enable_shared_from_this<Feed> {
 public:
  static constexpr std::size_t kMostUpdates = 65536;
  static constexpr std::size_t kMostBytes = std::size_t{32} << 20;

  // What all of one peer's feeds may hold. Past it, none of them grows.
  static constexpr std::size_t kMostBytesOfPeer = 8 * kMostBytes;

  // Call from a method that is serving a remote call, whose caller is charged. Throws kOverloaded.
  static std::shared_ptr<Feed> To(Ref sink);
  Feed(std::shared_ptr<NodeContext> node, Ref sink, std::shared_ptr<access::Account> payer)
      : node_(std::move(node)),
        sink_(std::move(sink)),
        payer_(std::move(payer)),
        charge_(payer_->Take(access::Item::kWatches)) {}

  // An update may be shared among feeds.
  void Push(const std::shared_ptr<const Update>& update);
  void Push(Update update) { Push(std::make_shared<const Update>(std::move(update))); }
  // Drops what is queued, and sends no more.
  void Stop();

  // Larger for a later feed.
  std::uint64_t serial() const { return serial_; }

 private:
  struct Queued {
    std::shared_ptr<const Update> update;
    std::size_t bytes = 0;
    bool gap = false;
  };

  void Recharge() OBJWIRE_REQUIRES(mutex_);
  void SendBatch();
  void BatchEnded(const Error* failure, const std::string& last_key, bool only_a_gap);

  static std::uint64_t NextSerial();

  const std::uint64_t serial_ = NextSerial();
  const std::shared_ptr<NodeContext> node_;
  const Ref sink_;
  const std::shared_ptr<access::Account> payer_;
  io::Mutex mutex_;
  Handle charge_ OBJWIRE_GUARDED_BY(mutex_);
  std::deque<Queued> queue_ OBJWIRE_GUARDED_BY(mutex_);
  std::size_t bytes_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::size_t charged_bytes_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  bool sending_ OBJWIRE_GUARDED_BY(mutex_) = false;
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

// An object that keeps `feed` going, and keeps `registration` and `source`, while it is held.
Ref MakeSubscription(std::shared_ptr<Feed> feed, Handle registration, Ref source);

}  // namespace objwire::calls
