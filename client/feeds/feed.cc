#include "objwire/client/feeds/feed.h"

#include "objwire/client/calls/route.h"

namespace objwire::feeds {
namespace {

constexpr std::chrono::microseconds kGatheringTime{300};
constexpr std::size_t kChargeStep = 4096;

// The thread may be doing I/O.
void Discard(Backlog::Batches& batches) {
  for (Batch& batch : batches) calls::Drop(batch.payload.references);
  batches.clear();
}

}  // namespace

Feed::~Feed() { Stop(); }

void Feed::Attach(calls::NodeContext& node, Ref sink, std::shared_ptr<access::Account> payer,
                  bool one_at_a_time) {
  calls::Connection* const connection = calls::NextHop(sink);
  io::Lock lock(mutex_);
  if (stopped_) return;
  node_ = node.shared_from_this();
  if (connection != nullptr) connection_ = connection->shared_from_this();
  payer_ = std::move(payer);
  one_at_a_time_ = one_at_a_time;
  sink_ = std::move(sink);
  attached_ = true;
  SendDue();
}

void Feed::Attach(LocalSink sink) {
  io::Lock lock(mutex_);
  local_sink_ = std::move(sink);
  attached_ = true;
  SendDue();
}

void Feed::SetDelivery(Delivery delivery) {
  const io::Lock lock(mutex_);
  delivery_ = delivery;
}

bool Feed::Push(const Entry& entry, bool more_follow) {
  io::Lock lock(mutex_);
  return Add(entry, more_follow);
}

std::uint64_t Feed::PushIfFirst(const Entry& entry) {
  io::Lock lock(mutex_);
  const std::uint64_t before = pushed_;
  if (before == 0) Add(entry, false);
  return before;
}

bool Feed::Add(const Entry& entry, bool more_follow) {
  if (stopped_ || (node_ != nullptr && node_->forked())) return true;
  ++pushed_;
  Backlog::Batches dropped;
  delivery_ == Delivery::kLatest ? backlog_.Replace(entry, dropped) : backlog_.Add(entry);
  if (delivery_ != Delivery::kLossless || gave_up_) {
    while (backlog_.batches() > 1 && IsFull()) backlog_.DropFirst(dropped);
  }
  if (backlog_.bytes() > charged_bytes_ + kChargeStep) Recharge();

  if (gathering_ == Gathering::kNo && !sending_ && node_ != nullptr && (more_follow || !IsDue()) &&
      HasCredit()) {
    gathering_ = more_follow                               ? Gathering::kFully
                 : io::Now() - last_sent_ < kGatheringTime ? Gathering::kUntilIdle
                                                           : Gathering::kOver;
    if (gathering_ != Gathering::kOver) {
      node_->scheduler().RunOnIoThread(
          [weak = weak_from_this()] {
            if (const auto self = weak.lock()) self->OnGathered();
          },
          kGatheringTime);
    }
  }
  if (IsDue()) SendDue();
  const bool has_room = delivery_ != Delivery::kLossless || gave_up_ || !IsFull();
  if (!dropped.empty()) {
    mutex_.unlock();
    Discard(dropped);
    mutex_.lock();
  }
  return has_room;
}

bool Feed::IsFull() const {
  const bool peer_is_full =
      payer_ != nullptr && payer_->update_bytes.load(std::memory_order_relaxed) > kMostBytesOfPeer;
  const std::size_t most_bytes =
      peer_is_full ? std::clamp(charged_bytes_, kChargeStep + 1, limit_.bytes) - 1 : limit_.bytes;
  return backlog_.count() > limit_.count || backlog_.bytes() > most_bytes;
}

// A feed takes at most half of what its connection has left, so a new one always finds some.
bool Feed::HasCredit() const {
  if (credit_in_use_ == 0) return true;
  if (one_at_a_time_ || delivery_ == Delivery::kLatest) return false;
  const std::size_t of_all =
      connection_ != nullptr ? connection_->credit_in_use().load(std::memory_order_relaxed) : 0;
  return credit_in_use_ < kMostCredit && 2 * credit_in_use_ + of_all < kMostCreditOfConnection;
}

bool Feed::IsDue() const {
  if (!attached_ || backlog_.empty()) return false;
  return (credit_in_use_ == 0 && gathering_ != Gathering::kFully) || forced_ != 0 ||
         ((gathering_ == Gathering::kOver || backlog_.has_full_batch()) && HasCredit());
}

void Feed::Recharge() {
  if (payer_ == nullptr) return;
  payer_->update_bytes += backlog_.bytes() - charged_bytes_;
  charged_bytes_ = backlog_.bytes();
}

void Feed::SendDue() {
  if (std::exchange(sending_, true)) return;
  while (IsDue()) {
    // The latest value of each key leaves in one round.
    if (delivery_ == Delivery::kLatest && credit_in_use_ == 0) forced_ = backlog_.batches();
    Backlog::Batches taken;
    backlog_.TakeFirst(taken);
    forced_ = backlog_.empty() || forced_ == 0 ? 0 : forced_ - 1;
    if (backlog_.empty()) gave_up_ = false;
    if (backlog_.empty() && gathering_ == Gathering::kOver) gathering_ = Gathering::kNo;
    if (charged_bytes_ != 0) Recharge();
    Batch& batch = taken.front();
    batch.Seal(++sent_);
    credit_in_use_ += batch.cost();
    if (connection_ != nullptr) connection_->credit_in_use() += batch.cost();
    last_sent_ = io::Now();
    Ref sink = sink_;
    mutex_.unlock();
    Send(std::move(batch), sink);
    calls::Drop(std::move(sink));
    mutex_.lock();
  }
  sending_ = false;
  changed_.Notify();
}

void Feed::Send(Batch batch, const Ref& sink) {
  const std::size_t cost = batch.cost();
  if (node_ == nullptr) {
    return local_sink_(std::move(batch), Handle([self = shared_from_this(), cost] {
                         self->OnAnswer(cost, nullptr, {});
                       }));
  }
  calls::CallPtr call =
      calls::Call::FromSend(*node_, *batch.message, sink, {.mode = calls::CallMode::kOneway});
  call->arguments() = std::move(batch.payload);
  calls::Dispatch(sink, call);
  calls::Call::WhenEnded(std::move(call), [self = shared_from_this(), cost,
                                           emptied = std::move(batch)](const calls::Call& ended) {
    self->OnAnswer(cost, ended.error(), emptied);
  });
}

void Feed::OnAnswer(std::size_t cost, const Error* failure, const Batch& emptied) {
  if (connection_ != nullptr) connection_->credit_in_use() -= cost;
  if (failure != nullptr) {
    // A reader learns by itself that its connection has gone.
    const bool gone =
        failure->code() == Code::kGone || (connection_ != nullptr && !connection_->usable());
    gone ? Stop() : events_.failed(*failure, emptied);
  }
  io::Lock lock(mutex_);
  credit_in_use_ -= cost;
  ++answered_;
  // What has waited for credit has gathered for long enough.
  if (gathering_ == Gathering::kNo && !backlog_.empty()) gathering_ = Gathering::kOver;
  SendDue();
  lock.Unlock();
  if (events_.moved) events_.moved();
}

void Feed::OnGathered() {
  io::Lock lock(mutex_);
  gathering_ = backlog_.empty() ? Gathering::kNo : Gathering::kOver;
  SendDue();
  lock.Unlock();
  if (events_.moved) events_.moved();
}

std::uint64_t Feed::pushed() const {
  const io::Lock lock(mutex_);
  return pushed_;
}

bool Feed::MarkGap() {
  const io::Lock lock(mutex_);
  return backlog_.MarkGap();
}

bool Feed::HasRoom() const {
  const io::Lock lock(mutex_);
  return !IsFull();
}

bool Feed::WaitForRoom(std::optional<Clock::duration> patience, const std::stop_token& stop) {
  const std::shared_ptr<calls::NodeContext> owner = node();
  const auto answered = [this] {
    const io::Lock lock(mutex_);
    return answered_;
  };
  for (std::uint32_t before = answered();;) {
    if (changed_.WaitUntil(
            owner != nullptr ? &owner->scheduler() : nullptr, [this] { return HasRoom(); },
            patience ? io::Deadline(io::Now() + *patience) : std::nullopt, stop))
      return true;
    if (stop.stop_requested() || std::exchange(before, answered()) == answered()) return false;
  }
}

void Feed::GiveUpWaiting() {
  const io::Lock lock(mutex_);
  gave_up_ = true;
}

void Feed::SendAll() {
  io::Lock lock(mutex_);
  forced_ = backlog_.batches();
  SendDue();
}

Ref Feed::Flush() {
  SendAll();
  io::Lock lock(mutex_);
  const std::uint32_t last = sent_ + forced_;
  const std::shared_ptr<calls::NodeContext> owner = node_;
  lock.Unlock();
  if (owner == nullptr) return nullptr;
  // Another thread may be in the middle of sending them.
  changed_.WaitUntil(owner->scheduler(), [this, last] {
    const io::Lock relock(mutex_);
    return !sending_ || static_cast<std::int32_t>(sent_ - last) > 0;
  });
  lock.Relock();
  return credit_in_use_ != 0 ? sink_ : nullptr;
}

void Feed::DropBacklog() {
  Backlog::Batches dropped;
  io::Lock lock(mutex_);
  while (!backlog_.empty()) backlog_.TakeFirst(dropped);
  forced_ = 0;
  Recharge();
  lock.Unlock();
  Discard(dropped);
  changed_.Notify();
}

void Feed::Stop() {
  io::Lock lock(mutex_);
  stopped_ = true;
  attached_ = false;
  Ref sink = std::move(sink_);
  lock.Unlock();
  DropBacklog();
  calls::Drop(std::move(sink));
}

Readers Feed::readers() const {
  const io::Lock lock(mutex_);
  return connection_ != nullptr && !stopped_ ? connection_->readers() : Readers();
}

std::shared_ptr<calls::NodeContext> Feed::node() const {
  const io::Lock lock(mutex_);
  return node_;
}

}  // namespace objwire::feeds
