#include "objwire/client/calls/feed.h"

#include "objwire/client/calls/route.h"
#include "objwire/client/io/log.h"

namespace objwire::calls {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{256} << 10;

struct Subscription {
  Subscription(Handle kept, Ref from) : source(std::move(from)), registration(std::move(kept)) {}
  Ref source;
  Handle registration;
};

}  // namespace

std::shared_ptr<Feed> Feed::To(Ref sink) {
  const Call* call = Call::Current();
  if (call == nullptr) throw Error(Code::kMisuse, "watch through Node::Watch");
  return std::make_shared<Feed>(call->context().shared_from_this(), std::move(sink));
}

void Feed::Push(Update update) {
  if (context_->forked() || IsGone(sink_)) return;
  const std::size_t bytes =
      sizeof(Queued) + update.key.size() + (update.value ? update.value->Footprint() : 0);
  std::vector<Queued> dropped;  // Destroyed after the lock is released.
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back({std::move(update), bytes});
    bytes_ += bytes;
    while (queue_.size() > kMostUpdates || (bytes_ > kMostBytes && queue_.size() > 1)) {
      bytes_ -= dropped.emplace_back(std::move(queue_.front())).bytes;
      queue_.pop_front();
      queue_.front().update.gap = true;
    }
    if (std::exchange(sending_, true)) return;
  }
  context_->scheduler().Post([self = shared_from_this()] { self->SendBatch(); });
}

void Feed::SendBatch() {
  std::vector<Update> batch;
  {
    const std::lock_guard lock(mutex_);
    for (std::size_t bytes = 0;
         !queue_.empty() && (bytes == 0 || bytes + queue_.front().bytes <= kBatchBytes);
         queue_.pop_front()) {
      bytes += queue_.front().bytes;
      bytes_ -= queue_.front().bytes;
      batch.push_back(std::move(queue_.front().update));
    }
    sending_ = !batch.empty();
    if (!sending_) return;
  }
  // A sink may take as long as it likes; only the loss of its connection ends the wait.
  const CallScope patient(nullptr, Clock::now() + Timeout::kLongest);
  sink_.SendAsync<void, "call">(batch).Then(
      [self = shared_from_this(), key = batch.back().key,
       only_a_gap = batch.size() == 1 && !batch[0].value](const Result<void>& result) {
        self->BatchEnded(result, key, only_a_gap);
      });
}

void Feed::BatchEnded(const Result<void>& result, const std::string& last_key, bool only_a_gap) {
  if (!result.ok()) {
    const std::lock_guard lock(mutex_);
    if (IsGone(sink_) || result.error().code() == Code::kGone)
      return;  // The watcher learns of that itself.
    if (result.error().code() != Code::kPeerLost)
      io::LogWarning("updates were lost: " + result.error().message());
    if (queue_.empty()) queue_.push_back({{last_key}, 0});
    queue_.front().update.gap = true;
  }
  const auto pause = !result.ok() && only_a_gap ? std::chrono::seconds(1) : Clock::duration{};
  context_->scheduler().Post([self = shared_from_this()] { self->SendBatch(); }, pause);
}

Ref MakeSubscription(Handle registration, Ref source) {
  [[maybe_unused]] static const Class cls = Define<Subscription>("objwire.Subscription");
  return New<Subscription>(std::move(registration), std::move(source));
}

}  // namespace objwire::calls
