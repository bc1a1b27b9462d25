#include "objwire/client/access/account.h"

#include "objwire/client/io/log.h"

namespace objwire::access {

Handle Account::Take(Item item) {
  const auto index = static_cast<std::size_t>(item);
  const auto [limit, word] =
      std::array{std::pair(limits_.connections, "connections"), std::pair(limits_.names, "names"),
                 std::pair(limits_.watches, "watches"),
                 std::pair(std::size_t{64}, "introductions under way"),
                 std::pair(std::size_t{4096}, "open streams")}
          .at(index);
  std::atomic<std::size_t>& count = counts_.at(index);
  if (++count > limit) {
    --count;
    const std::string refusal =
        peer_ + " holds the limit of " + std::to_string(limit) + " " + word + " for one peer";
    io::LogWarning(refusal);
    throw Error(Code::kOverloaded, refusal);
  }
  return Handle([self = shared_from_this(), &count] { --count; });
}

std::shared_ptr<Account> Accounts::Of(const std::string& peer) {
  const io::Lock lock(mutex_);
  if (accounts_.size() >= prune_at_) {
    std::erase_if(accounts_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * accounts_.size() + 64;
  }
  std::weak_ptr<Account>& known = accounts_[peer];
  std::shared_ptr<Account> account = known.lock();
  if (account == nullptr) known = account = std::make_shared<Account>(peer, limits_);
  return account;
}

}  // namespace objwire::access
