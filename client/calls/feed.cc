#include "objwire/client/calls/feed.h"

#include "objwire/client/calls/send.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{256} << 10;
constexpr std::size_t kChargeStep = 4096;

// Its members go in the reverse of this order.
struct Subscription {
  Ref source;
  Handle stop_feed;
  Handle registration;
};

}  // namespace

std::shared_ptr<Feed> Feed::To(Ref sink) {
  const Call* call = Call::Current();
  if (call == nullptr) throw Error(Code::kMisuse, "watch through Node::Watch");
  // Updates are sent with this node's own rights.
  if (Membrane::Judges(sink))
    throw Error(Code::kDenied, "a watch's sink must be the watcher's own object");
  return std::make_shared<Feed>(call->node().shared_from_this(), std::move(sink), call->Payer());
}

std::uint64_t Feed::NextSerial() {
  static constinit std::atomic<std::uint64_t> last{0};
  return ++last;
}

void Feed::Recharge() {
  payer_->update_bytes += bytes_ - charged_bytes_;
  charged_bytes_ = bytes_;
}

void Feed::Push(const std::shared_ptr<const Update>& update) {
  if (node_->forked() || IsGone(sink_)) return;
  const std::size_t bytes =
      sizeof(Update) + update->key.size() + (update->value ? update->value->Footprint() : 0);
  std::vector<Queued> dropped;  // Destroyed after the lock is released.
  {
    const io::Lock lock(mutex_);
    if (stopped_) return;
    queue_.push_back({update, bytes, update->gap});
    bytes_ += bytes;

    const std::size_t most_bytes =
        payer_->update_bytes.load(std::memory_order_relaxed) > kMostBytesOfPeer
            ? std::max(kChargeStep, std::min(kMostBytes, charged_bytes_))
            : kMostBytes;
    while (queue_.size() > kMostUpdates || (bytes_ > most_bytes && queue_.size() > 1)) {
      bytes_ -= dropped.emplace_back(std::move(queue_.front())).bytes;
      queue_.pop_front();
      queue_.front().gap = true;
    }
    if (bytes_ > charged_bytes_ + kChargeStep) Recharge();
    if (std::exchange(sending_, true)) return;
  }
  node_->scheduler().Post([self = shared_from_this()] { self->SendBatch(); });
}

void Feed::Stop() {
  std::deque<Queued> dropped;
  const io::Lock lock(mutex_);
  stopped_ = true;
  dropped.swap(queue_);
  bytes_ = 0;
  Recharge();
  charge_.Reset();
}

void Feed::SendBatch() {
  std::vector<Update> batch;
  {
    const io::Lock lock(mutex_);
    for (std::size_t bytes = 0;
         !queue_.empty() && (batch.empty() || bytes + queue_.front().bytes <= kBatchBytes);
         queue_.pop_front()) {
      bytes += queue_.front().bytes;
      bytes_ -= queue_.front().bytes;
      batch.emplace_back(*queue_.front().update).gap = queue_.front().gap;
    }
    Recharge();
    sending_ = !batch.empty();
    if (!sending_) return;
  }
  // A sink may take as long as it likes; only the loss of its connection ends the wait.
  Call::WhenEnded(SendTyped<void, "call">(*node_, sink_, std::nullopt, batch),
                  [self = shared_from_this(), key = batch.back().key,
                   only_a_gap = batch.size() == 1 && !batch[0].value](const Call& sent) {
                    self->BatchEnded(sent.error(), key, only_a_gap);
                  });
}

void Feed::BatchEnded(const Error* failure, const std::string& last_key, bool only_a_gap) {
  {
    const io::Lock lock(mutex_);
    // A watcher learns by itself that its connection has gone.
    if (stopped_ || (failure != nullptr && (IsGone(sink_) || failure->code() == Code::kGone)))
      return;
    if (failure != nullptr) {
      if (failure->code() != Code::kPeerLost && !only_a_gap)
        io::LogWarning("updates were lost: " + failure->message());
      if (queue_.empty()) queue_.push_back({std::make_shared<const Update>(Update{last_key})});
      queue_.front().gap = true;
    }
    sending_ = !queue_.empty();
    if (!sending_) return;
  }
  const auto pause = failure != nullptr && only_a_gap ? std::chrono::seconds(1) : Clock::duration{};
  node_->scheduler().Post([self = shared_from_this()] { self->SendBatch(); }, pause);
}

Ref MakeSubscription(std::shared_ptr<Feed> feed, Handle registration, Ref source) {
  [[maybe_unused]] static const Class cls = Define<Subscription>("objwire.Subscription");
  return New<Subscription>(Subscription{std::move(source),
                                        Handle([feed = std::move(feed)] { feed->Stop(); }),
                                        std::move(registration)});
}

}  // namespace objwire::calls
