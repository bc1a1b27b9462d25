#include "objwire/client/calls/deadlines.h"

#include "objwire/client/calls/call.h"

namespace objwire::calls {

Deadlines::Deadlines(NodeContext& node) : node_(node) {}
Deadlines::~Deadlines() = default;

void Deadlines::Keep(CallPtr call) {
  if (call->origin() != nullptr || !call->deadline()) return;
  Keep(std::move(call), nullptr);
}

void Deadlines::Keep(CallPtr call, Moving moving) {
  const io::Lock lock(mutex_);
  if (stopped_ || !call->MarkInDeadlines()) return;
  const Call* const key = call.get();
  const Clock::time_point deadline = moving ? moving() : key->deadline().value();
  places_[key] = by_time_.emplace(deadline, std::pair(std::move(call), std::move(moving)));
  SetTimer();
}

void Deadlines::Forget(const Call& call) {
  ByTime::node_type dropped;  // After the mutex is released.
  const io::Lock lock(mutex_);
  if (const auto place = places_.extract(&call)) dropped = by_time_.extract(place.mapped());
}

void Deadlines::Stop() {
  ByTime dropped;
  const io::Lock lock(mutex_);
  stopped_ = true;
  places_.clear();
  dropped.swap(by_time_);
}

void Deadlines::SetTimer() {
  if (by_time_.empty() || (next_timer_ && *next_timer_ <= by_time_.begin()->first)) return;
  next_timer_ = by_time_.begin()->first;
  node_.scheduler().RunOnIoThread(
      [weak = node_.weak_from_this()] {
        if (const auto node = weak.lock()) node->deadlines().Expire();
      },
      *next_timer_ - io::Now());
}

void Deadlines::Expire() {
  std::vector<CallPtr> late;
  {
    const io::Lock lock(mutex_);
    const Clock::time_point now = io::Now();
    while (!by_time_.empty() && by_time_.begin()->first <= now) {
      auto entry = by_time_.extract(by_time_.begin());
      auto& [call, moving] = entry.mapped();
      const Call* const key = call.get();
      if (moving) entry.key() = moving();
      if (entry.key() > now) {
        places_[key] = by_time_.insert(std::move(entry));
      } else {
        places_.erase(key);
        late.push_back(std::move(call));
      }
    }
    if (next_timer_ && *next_timer_ <= now) next_timer_.reset();
    SetTimer();
  }
  for (const CallPtr& call : late) call->Interrupt(Code::kDeadline);
}

}  // namespace objwire::calls
