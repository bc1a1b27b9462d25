// What one connection makes this node hold, and how that reaches its peer's account.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "objwire/client/access/account.h"

namespace objwire::session {

// A number of bytes that only Charges change. Its session's lock guards it, and them.
class Tally {
 public:
  Tally() = default;
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  // Ends the process if a Charge is left, as that would later write to freed memory.
  ~Tally();

  std::size_t bytes() const { return bytes_; }

 private:
  friend class Charge;
  std::size_t bytes_ = 0;
};

// Counts some bytes in a Tally while it lives. It is kept in the slot that it pays for.
class [[nodiscard]] Charge {
 public:
  Charge() = default;
  Charge(Tally& tally, std::size_t bytes) : tally_(&tally), bytes_(bytes) { tally.bytes_ += bytes; }
  Charge(Charge&& other) noexcept
      : tally_(std::exchange(other.tally_, nullptr)), bytes_(other.bytes_) {}
  Charge& operator=(Charge other) noexcept {
    std::swap(tally_, other.tally_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (tally_ != nullptr) tally_->bytes_ -= bytes_;
  }

 private:
  Tally* tally_ = nullptr;
  std::size_t bytes_ = 0;
};

// One connection's share of an account. Its session's lock guards it.
class Budget {
 public:
  Budget() = default;
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { Set(0); }

  // Null charges nobody. What was charged to an earlier account is given back.
  void SetAccount(std::shared_ptr<access::Account> account);
  const std::shared_ptr<access::Account>& account() const { return account_; }

  // Says how much the connection holds. Returns false if that is growth, and takes the account past
  // its limit.
  bool Set(std::size_t bytes);
  // The account is shared between threads, so a busy connection reports only growth, in steps.
  bool IsWorthReporting(std::size_t bytes) const { return bytes > charged_ + kStep; }

 private:
  static constexpr std::size_t kStep = std::size_t{16} << 10;

  std::shared_ptr<access::Account> account_;
  std::size_t charged_ = 0;
};

}  // namespace objwire::session
