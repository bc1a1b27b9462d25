#include "objwire/client/node/name_waiters.h"

#include "objwire/client/calls/route.h"

namespace objwire::nodes {
namespace {

Error Closing() { return calls::ObjectGone("its node is closing"); }

}  // namespace

struct NameWaiters::Waiter {
  Reply<void> reply;                     // Fails the call if it is dropped.
  std::optional<Table::iterator> place;  // While it is in the table. The mutex guards it.
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
};

void NameWaiters::Add(const std::string& name, Reply<void> reply, const std::stop_token& stop,
                      io::Condition is_present) {
  // Nothing would ever end the wait of a one-way call.
  if (calls::Call::Current()->oneway() || is_present()) return reply.Send();
  const auto waiter = std::make_shared<Waiter>(std::move(reply));
  io::Lock lock(mutex_);
  const bool closed = closed_;
  if (!closed) waiter->place = waiters_.emplace(name, waiter);
  lock.Unlock();
  if (closed) return waiter->reply.Fail(Closing());
  waiter->on_stop.emplace(stop, [self = shared_from_this(), weak = std::weak_ptr(waiter)] {
    self->node_->scheduler().Post([self, weak] { self->Forget(weak); });
  });
  if (is_present()) Release(name);
}

void NameWaiters::Forget(const std::weak_ptr<Waiter>& waiter) {
  const std::shared_ptr<Waiter> stopped = waiter.lock();
  const io::Lock lock(mutex_);
  if (stopped != nullptr && stopped->place) waiters_.erase(*std::exchange(stopped->place, {}));
}

void NameWaiters::Release(const std::string& name) {
  std::vector<std::shared_ptr<Waiter>> released;
  io::Lock lock(mutex_);
  for (auto [one, last] = waiters_.equal_range(name); one != last; one = waiters_.erase(one))
    released.emplace_back(std::move(one->second))->place.reset();
  lock.Unlock();
  for (const auto& waiter : released) waiter->reply.Send();
}

void NameWaiters::Close() {
  io::Lock lock(mutex_);
  closed_ = true;
  const Table all = std::exchange(waiters_, {});
  for (const auto& [name, waiter] : all) waiter->place.reset();
  lock.Unlock();
  for (const auto& [name, waiter] : all) waiter->reply.Fail(Closing());
}

}  // namespace objwire::nodes
