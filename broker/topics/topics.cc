#include "objwire/broker/topics/topics.h"

#include "objwire/client/calls/send.h"
#include "objwire/client/feeds/update_sink.h"
#include "objwire/client/node/names.h"

namespace objwire::broker {

// The subscriptions to one pattern at other brokers. The mutex guards it.
struct Topics::Upstream {
  std::string pattern;
  std::map<std::uint64_t, std::pair<Ref, Ref>> by_broker;  // Its root, and the subscription.
  std::size_t unanswered = 0;
  std::vector<std::pair<Answer, Ref>> waiting;
};

Topics::Emitted::~Emitted() {
  if (account != nullptr) account->AddBytes(-charged_bytes);
}

void Topics::Emitted::Add(const std::string& topic, const session::Session& emitter) {
  constexpr std::size_t kMostTopics = 1024;
  constexpr std::ptrdiff_t kBytesPerEntry = 80;
  if (too_many || topics.contains(topic)) return;
  if (account == nullptr) account = emitter.account();
  too_many = topics.size() == kMostTopics ||
             (account != nullptr && account->bytes() > account->byte_limit() / 2);
  if (too_many) return;
  topics.insert(topic);
  if (account == nullptr) return;
  charged_bytes += kBytesPerEntry + std::ssize(topic);
  account->AddBytes(kBytesPerEntry + std::ssize(topic));
}

void Topics::Subscribe(const std::string& pattern, const Ref& sink, bool resumed,
                       Subscriber subscriber, const Answer& answer) {
  const std::shared_ptr<feeds::Watch> watch = feeds::Watch::To(sink, pattern);
  if (resumed) watch->Send({pattern, std::nullopt, true});
  Ref subscription = feeds::Watch::Subscription(
      watch,
      Handle([self = shared_from_this(), pattern, watch] { self->Unsubscribe(pattern, watch); }),
      nullptr);
  std::unique_lock lock(mutex_);
  Audience& audience = audiences_[pattern];
  (subscriber == Subscriber::kClient ? audience.clients : audience.brokers).insert(watch);
  if (subscriber == Subscriber::kClient) {
    if (audience.upstream == nullptr) {
      audience.upstream = std::make_shared<Upstream>(Upstream{pattern});
      for (const std::uint64_t broker : brokers_.Linked())
        SubscribeAt(broker, audience.upstream, false);
    }
    if (audience.upstream->unanswered != 0)
      return void(audience.upstream->waiting.emplace_back(answer, std::move(subscription)));
  }
  lock.unlock();
  answer(std::move(subscription));
}

void Topics::Unsubscribe(const std::string& pattern, const std::shared_ptr<feeds::Watch>& watch) {
  std::shared_ptr<Upstream> unwanted;
  const std::lock_guard lock(mutex_);
  Audience& audience = audiences_[pattern];
  audience.clients.erase(watch);
  audience.brokers.erase(watch);
  if (!audience.clients.empty()) return;
  unwanted = std::move(audience.upstream);
  if (audience.brokers.empty()) audiences_.Erase(pattern);
}

// Needs the mutex. Only a first attempt delays the client's answer; a resumed one starts with a
// gap.
void Topics::SubscribeAt(std::uint64_t broker, const std::shared_ptr<Upstream>& upstream,
                         bool resumed) {
  const Ref root = brokers_.RootOf(broker);
  if (!root || upstream->by_broker[broker].first == root) return;
  upstream->by_broker[broker] = {root, nullptr};
  upstream->unanswered += resumed ? 0 : 1;
  // A subscription that was given up may live on a moment, and must not double the next one.
  const auto current = std::make_shared<std::atomic<bool>>(true);
  const auto callback = internal::UpdateCallback::Of<Value>(
      [self = shared_from_this(), weak = std::weak_ptr(upstream), current](const Update& update) {
        const auto wanted = weak.lock();
        if (wanted != nullptr && *current) self->DeliverFromAfar(wanted->pattern, update);
      });
  // The gap for a link that has ended must come again, behind what was still on its way.
  const auto ended = [](const feeds::UpdateSink& updates, bool /*whole*/) { updates.GiveGap(); };
  const Ref sink = feeds::UpdateSink::Make(*context_, upstream->pattern, callback, ended)
                       ->Start()
                       .inbox()
                       .MakeSink();
  const auto answered = [self = shared_from_this(), weak = std::weak_ptr(upstream), broker, root,
                         resumed, current, sink](const Result<Ref>& subscription) {
    *current = subscription.ok();
    const std::shared_ptr<Upstream> wanted = weak.lock();
    if (wanted == nullptr) return;
    std::unique_lock lock(self->mutex_);
    decltype(wanted->waiting) waiting;
    if (!resumed && --wanted->unanswered == 0) waiting.swap(wanted->waiting);
    if (auto& [asked, held] = wanted->by_broker[broker]; asked == root) {
      subscription.ok() ? held = subscription.value() : asked = nullptr;
    }
    lock.unlock();
    for (auto& [answer, own] : waiting) answer(std::move(own));
    if (subscription.ok() || calls::IsGone(root)) return;
    self->context_->scheduler().Post(
        [self, weak, broker] {
          const std::shared_ptr<Upstream> still = weak.lock();
          const std::lock_guard relock(self->mutex_);
          if (still != nullptr) self->SubscribeAt(broker, still, true);
        },
        std::chrono::milliseconds(200));
  };
  calls::Afterwards<Ref>(
      calls::SendInternal(*context_, root,
                          feeds::SubscribingKey("watchTopicHere:sink:resumed:", callback, true),
                          internal::Addresses(upstream->pattern, sink, resumed).data(),
                          io::Now() + std::chrono::seconds(2)),
      answered);
}

void Topics::Linked(std::uint64_t broker) {
  const std::lock_guard lock(mutex_);
  for (const auto& [pattern, audience] : audiences_.all()) {
    if (audience.upstream == nullptr) continue;
    std::erase_if(audience.upstream->by_broker,
                  [](const auto& entry) { return calls::IsGone(entry.second.first); });
    SubscribeAt(broker, audience.upstream, true);
  }
}

void Topics::Unlinked() { MarkGapEverywhere(false); }

void Topics::Deliver(const Update& update) {
  std::vector<std::shared_ptr<feeds::Watch>> matching;
  const auto add = [&matching](const Audience& audience) {
    matching.insert(matching.end(), audience.clients.begin(), audience.clients.end());
    matching.insert(matching.end(), audience.brokers.begin(), audience.brokers.end());
  };
  {
    const std::lock_guard lock(mutex_);
    audiences_.ForEachMatch(update.key, add);
  }
  // Outside the mutex, as an update that a full watch drops may hold a subscription.
  feeds::Publication(update).SendTo(matching);
}

void Topics::DeliverFromAfar(const std::string& pattern, const Update& update) {
  std::unique_lock lock(mutex_);
  const Audience* const audience = audiences_.Find(pattern);
  if (audience == nullptr) return;
  const std::vector clients(std::from_range, audience->clients);
  lock.unlock();
  feeds::Publication(update).SendTo(clients);
}

void Topics::Emit(const std::string& topic, Value value, const session::Session* emitter) {
  Deliver({topic, std::move(value)});
  if (emitter == nullptr) return;
  std::unique_lock lock(mutex_);
  if (!emitter->ended()) return emitted_[emitter].Add(topic, *emitter);
  lock.unlock();
  // This ran after SessionEnded, so the gap must come again, behind it.
  if (!emitter->peer_said_goodbye()) Deliver({topic, std::nullopt, true});
}

void Topics::SessionEnded(const session::Session& session) {
  std::unique_lock lock(mutex_);
  const auto emitted = emitted_.extract(&session);
  lock.unlock();
  if (emitted.empty() || session.peer_said_goodbye()) return;
  if (emitted.mapped().too_many) return MarkGapEverywhere(true);
  for (const std::string& topic : emitted.mapped().topics) Deliver({topic, std::nullopt, true});
}

void Topics::MarkGapEverywhere(bool for_brokers_too) {
  std::vector<std::pair<std::string, Watches>> all;
  std::unique_lock lock(mutex_);
  for (const auto& [pattern, audience] : audiences_.all()) {
    all.emplace_back(pattern, audience.clients);
    if (for_brokers_too) all.emplace_back(pattern, audience.brokers);
  }
  lock.unlock();
  for (const auto& [pattern, watches] : all) {
    for (const auto& watch : watches) watch->Send({pattern, std::nullopt, true});
  }
}

}  // namespace objwire::broker
