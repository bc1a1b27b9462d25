#include "objwire/client/session/budget.h"

#include <cstdio>
#include <cstdlib>

namespace objwire::session {

Tally::~Tally() {
  if (bytes_ == 0) return;
  std::fprintf(stderr, "objwire: a connection ended with %zu bytes still charged\n", bytes_);
  std::abort();
}

void Budget::SetAccount(std::shared_ptr<access::Account> account) {
  Set(0);
  account_ = std::move(account);
}

bool Budget::Set(std::size_t bytes) {
  if (account_ == nullptr) return true;
  const std::size_t before = std::exchange(charged_, bytes);
  account_->AddBytes(static_cast<std::ptrdiff_t>(bytes - before));
  return bytes <= before || !account_->overdrawn();
}

}  // namespace objwire::session
