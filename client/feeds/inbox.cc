#include "objwire/client/feeds/inbox.h"

#include "objwire/client/calls/route.h"
#include "objwire/client/feeds/messages.h"

namespace objwire::feeds {
namespace {

// It is a route so that a batch waits for its taker as it came, with no thread and no decoding.
class SinkRoute final : public calls::Route {
 public:
  explicit SinkRoute(std::shared_ptr<Inbox> inbox) : inbox_(std::move(inbox)) {}
  ~SinkRoute() override {
    if (!node().forked()) inbox_->End(Error(Code::kPeerLost, "its writer has gone", Ran::kMaybe));
  }

  bool Start(calls::CallPtr call, calls::WhenFull /*when_full*/) override {
    const std::string& selector = call->message().name();
    if (call->message().is_ping()) {
      call->Answer({}, {});
    } else if (selector != kUpdatesSelector && selector != kItemsSelector &&
               selector != kEndSelector) {
      call->Reject({Code::kNoSuchSelector, "a sink exports no selector " + Printable(selector)});
    } else {
      const auto refused = std::make_shared<bool>(false);
      Inbox::Arrival arrival{&call->message(), call.get(), Handle([call, refused] {
                               *refused ? call->Reject(calls::ObjectGone()) : call->Answer({}, {});
                             })};
      std::swap(arrival.payload, call->arguments());
      for (Ref& reference : arrival.payload.references)
        reference = calls::Membrane::Unwrap(std::move(reference));
      if (inbox_->Add(arrival)) return true;
      *refused = true;
      calls::Drop(arrival.payload.references);
    }
    return true;
  }
  calls::NodeContext& node() const override { return *inbox_->node(); }
  std::string Name() const override { return "a sink"; }

 private:
  const std::shared_ptr<Inbox> inbox_;
};

}  // namespace

Ref Inbox::MakeSink() {
  Ref sink = calls::Route::MakeProxy<SinkRoute>("SinkProxy", shared_from_this());
  const io::Lock lock(mutex_);
  sink_ = sink;
  return sink;
}

bool Inbox::Add(Arrival& arrival) {
  io::Lock lock(mutex_);
  if (end_) return false;
  arrivals_.push_back(std::move(arrival));
  const bool is_only = arrivals_.size() == 1;
  lock.Unlock();
  if (is_only) Announce();
  return true;
}

void Inbox::End(Error reason) {
  io::Lock lock(mutex_);
  if (end_) return;
  end_ = std::move(reason);
  lock.Unlock();
  Announce();
}

void Inbox::Close(Error reason) {
  if (node_ != nullptr && node_->forked()) return;
  io::Lock lock(mutex_);
  std::list<Arrival> dropped = std::move(arrivals_);
  arrivals_.clear();
  end_ = std::move(reason);
  const Ref sink = sink_.Lock();
  lock.Unlock();
  if (sink) calls::RouteOf(sink)->MarkGone();
  for (Arrival& arrival : dropped) calls::Drop(arrival.payload.references);
  dropped.clear();
  Announce();
}

void Inbox::AnswerAll(Error reason) {
  End(std::move(reason));
  std::vector<Handle> answers;  // They run after the mutex is released.
  const io::Lock lock(mutex_);
  for (Arrival& arrival : arrivals_) {
    if (arrival.call == nullptr) continue;
    answers.push_back(
        std::exchange(arrival.answer, Handle([kept = calls::CallPtr(arrival.call)] {})));
  }
}

void Inbox::Announce() {
  changed_.Notify();
  io::Lock lock(mutex_);
  if (!when_ready_ || (arrivals_.empty() && !end_)) return;
  std::function<void()> ready = std::exchange(when_ready_, nullptr);
  lock.Unlock();
  node_ != nullptr ? node_->Execute(std::move(ready)) : ready();
}

std::optional<Inbox::Arrival> Inbox::Take(std::optional<Error>& end) {
  const io::Lock lock(mutex_);
  if (arrivals_.empty()) {
    end = end_;
    return std::nullopt;
  }
  std::optional<Arrival> first = std::move(arrivals_.front());
  arrivals_.pop_front();
  return first;
}

bool Inbox::ready() const {
  const io::Lock lock(mutex_);
  return !arrivals_.empty() || end_;
}

bool Inbox::Wait(io::Deadline deadline, const std::stop_token& stop) {
  return changed_.WaitUntil(
      node_ != nullptr ? &node_->scheduler() : nullptr, [this] { return ready(); }, deadline, stop);
}

void Inbox::WhenReady(std::function<void()> ready) {
  io::Lock lock(mutex_);
  when_ready_.swap(ready);
  lock.Unlock();
  Announce();
}

}  // namespace objwire::feeds
