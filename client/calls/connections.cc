#include "objwire/client/calls/connections.h"

#include <algorithm>

namespace objwire::calls {

void Connections::Add(std::shared_ptr<Connection> connection) {
  const io::Lock lock(mutex_);
  const ConnectionId id = connection->id();
  by_id_.emplace(id, std::move(connection));
}

void Connections::Remove(const Connection& connection) {
  io::Lock lock(mutex_);
  const auto removed = by_id_.extract(connection.id());
  lock.Unlock();
  changed_.Notify();
}

std::shared_ptr<Connection> Connections::Find(ConnectionId id) const {
  const io::Lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

Connections::List Connections::All() const {
  List all;
  const io::Lock lock(mutex_);
  all.reserve(by_id_.size());
  for (const auto& [id, connection] : by_id_) all.push_back(connection);
  return all;
}

bool Connections::empty() const {
  const io::Lock lock(mutex_);
  return by_id_.empty();
}

void Connections::Revoke(const Ref& object, std::optional<ConnectionId> only_holder) const {
  for (const auto& holder : only_holder ? List{Find(*only_holder)} : All()) {
    if (holder != nullptr) holder->Revoke(object);
  }
}

void Connections::Shed(access::Account& account) const {
  std::multimap<std::size_t, std::shared_ptr<Connection>, std::greater<>> by_size;
  std::size_t already_cut = 0;
  for (const auto& connection : All()) {
    if (connection->account().get() != &account) continue;
    const std::size_t bytes = connection->Recharge();
    if (connection->usable()) {
      by_size.emplace(bytes, connection);
    } else {
      already_cut += bytes;
    }
  }
  const std::size_t limit = account.byte_limit();
  std::size_t total = std::max(account.bytes(), already_cut) - already_cut;
  for (const auto& [bytes, connection] : by_size) {
    if (total <= limit) break;
    connection->Cut(Error(Code::kOverloaded,
                          account.peer() + " holds " + std::to_string(total) +
                              " bytes, past the limit of " + std::to_string(limit) +
                              " for one peer; this connection holds " + std::to_string(bytes)));
    total -= std::min(total, bytes);
  }
}

}  // namespace objwire::calls
