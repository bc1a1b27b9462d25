// What a Session charges to its peer: the memory that it holds, and rests for a flood of calls.
#include <algorithm>

#include "objwire/client/session/session.h"

namespace objwire::session {

std::shared_ptr<access::Account> Session::account() const {
  const std::lock_guard lock(lock_);
  return account_;
}

void Session::Charge(std::size_t bytes) {
  if (account_ == nullptr) return;
  if (ended()) bytes = orphans_ != 0 ? received_memory_ : 0;
  const std::size_t before = std::exchange(charged_bytes_, bytes);
  account_->AddBytes(static_cast<std::ptrdiff_t>(bytes - before));
  if (bytes > before && account_->overdrawn()) context_->shed(account_);
}

void Session::Recharge() {
  const std::lock_guard lock(lock_);
  Charge(HeldBytes());
}

void Session::ChargeUnparsed(std::size_t bytes) {
  const std::lock_guard lock(lock_);
  unparsed_bytes_ = bytes + parts_in_.capacity();
  ChargeGrowth();
}

std::optional<Clock::duration> Session::TakeRestOwed() {
  constexpr std::uint32_t kCallsPerRest = 256;
  // About a round trip, so that even one modest caller keeps the flooder resting.
  constexpr std::chrono::microseconds kRestPerModestCall{50};
  constexpr std::uint64_t kLongestRest = 60;
  if (trusted()) return std::nullopt;  // A broker speaks for many.
  // A count that is lost between two lanes does no harm.
  std::atomic<std::uint64_t>& of_all = context_->modest_calls;
  if (const std::uint32_t own = std::exchange(modest_calls_, 0)) {
    of_all.store(of_all.load(std::memory_order_relaxed) + own, std::memory_order_relaxed);
    modest_calls_seen_ += own;
  }
  if (flooding_calls_ < kCallsPerRest) [[likely]]
    return std::nullopt;
  flooding_calls_ = 0;
  const std::uint64_t now = of_all.load(std::memory_order_relaxed);
  const auto of_others = static_cast<std::int64_t>(now - std::exchange(modest_calls_seen_, now));
  return kRestPerModestCall * std::clamp<std::int64_t>(of_others, 0, kLongestRest);
}

}  // namespace objwire::session
