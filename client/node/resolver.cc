#include "objwire/client/node/resolver.h"

#include "objwire/client/calls/send.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {

using calls::Call;

struct Resolver::Search {
  std::string name;
  Clock::time_point deadline;
  Found found;
  int restarts_left = 2;  // For the connections to the broker and to the owner.
  Ref directory;
  LookupResult at_broker;

  void EndWithRelayed() { found(std::move(at_broker.target)); }
};

void Resolver::Resolve(const std::string& name, Clock::time_point deadline, Found found) {
  Begin(std::make_shared<Search>(name, deadline, std::move(found)));
}

void Resolver::Begin(const SearchPtr& search) {
  const std::shared_ptr<Core> core = core_.lock();
  if (core == nullptr) return search->found(NodeClosed());
  core->WithDirectory([self = shared_from_this(), search](Result<Ref> directory) {
    if (!directory.ok() || search->name == kBroker) return search->found(std::move(directory));
    search->directory = std::move(directory).value();
    self->AskDirectory(search);
  });
}

bool Resolver::Restart(const SearchPtr& search, const Ref& root) {
  if (!calls::IsGone(root) || search->restarts_left-- == 0) return false;
  node_->scheduler().Post([self = shared_from_this(), search] { self->Begin(search); });
  return true;
}

void Resolver::AskDirectory(const SearchPtr& search) {
  Call::WhenEnded(
      calls::SendTyped<LookupResult, "lookup:">(*node_, search->directory, search->deadline,
                                                search->name),
      [self = shared_from_this(), search](Call& call) {
        Result<LookupResult> result = calls::ResultOf<LookupResult>(call);
        if (result.ok() ? !result.value().target : result.error().code() == Code::kNoSuchName)
          return search->found(NoSuchName(search->name));
        if (!result.ok()) {
          if (self->Restart(search, search->directory)) return;
          return search->found(calls::NotRunBecauseOf(result.error()));
        }
        search->at_broker = std::move(result).value();
        search->at_broker.direct ? self->MeetOwner(search) : search->EndWithRelayed();
      });
}

void Resolver::MeetOwner(const SearchPtr& search) {
  const std::uint64_t owner = search->at_broker.owner;
  const std::shared_ptr<Core> core = core_.lock();
  if (core == nullptr || core->neighbours().Find(owner) != nullptr) return AskOwner(search);
  {
    const io::Lock lock(mutex_);
    std::vector<SearchPtr>& waiting = meeting_[owner];
    waiting.push_back(search);
    if (waiting.size() > 1) return;
  }
  Call::WhenEnded(
      calls::SendTyped<void, "introduce:">(*node_, search->directory, search->deadline, owner),
      [self = shared_from_this(), owner](const Call& /*call*/) {
        io::Lock lock(self->mutex_);
        const auto waiting = self->meeting_.extract(owner);
        lock.Unlock();
        for (const SearchPtr& one : waiting.mapped()) self->AskOwner(one);
      });
}

void Resolver::AskOwner(const SearchPtr& search) {
  const std::shared_ptr<Core> core = core_.lock();
  const auto session = core != nullptr ? core->neighbours().Find(search->at_broker.owner) : nullptr;
  if (session == nullptr) return search->EndWithRelayed();
  const bool was_open = session->open();
  Call::WhenEnded(calls::SendTyped<LookupResult, "lookup:">(*node_, session->RootProxy(),
                                                            search->deadline, search->name),
                  [self = shared_from_this(), search, was_open](Call& call) {
                    Result<LookupResult> own = calls::ResultOf<LookupResult>(call);
                    if (own.ok() && own.value().target)
                      return search->found(std::move(own).value().target);
                    if (!was_open || !self->Restart(search, call.sent_to()))
                      search->EndWithRelayed();
                  });
}

Handle Resolver::WhenPresent(const std::string& name, std::function<void()> notice) {
  io::Lock lock(mutex_);
  AbsencePtr& known = absences_[name];
  const bool is_new = known == nullptr;
  if (is_new) known = std::make_shared<Absence>();
  const AbsencePtr absence = known;
  const auto place = absence->notices.insert(absence->notices.end(), std::move(notice));
  const bool too_many = absences_.size() > kMostAwaits;
  lock.Unlock();
  if (is_new && too_many) {
    node_->scheduler().Post(
        [self = shared_from_this(), name, absence] { self->EndAbsence(name, absence); },
        std::chrono::seconds(1));
  } else if (is_new) {
    Await(name, absence);
  }
  return Handle([self = shared_from_this(), name, absence, place] {
    if (self->node_->forked()) return;
    io::Lock relock(self->mutex_);
    if (absence->over) return;
    const std::function<void()> withdrawn = std::move(*place);
    absence->notices.erase(place);
    const bool was_last = absence->notices.empty();
    absence->over = was_last;
    const calls::CallPtr await = was_last ? std::move(absence->await) : calls::CallPtr();
    if (was_last) self->absences_.erase(name);
    relock.Unlock();
    if (await) await->Interrupt(Code::kCancelled);
  });
}

void Resolver::Await(const std::string& name, const AbsencePtr& absence) {
  const std::shared_ptr<Core> core = core_.lock();
  const Ref directory = core != nullptr ? core->DirectoryIfConnected() : nullptr;
  if (!directory || calls::IsGone(directory)) return;
  if (name == kBroker) return EndAbsence(name, absence);
  const calls::CallPtr call =
      calls::SendTyped<void, "await:">(*node_, directory, std::nullopt, name);
  io::Lock lock(mutex_);
  const calls::CallPtr unwanted = absence->over ? call : std::exchange(absence->await, call);
  lock.Unlock();
  if (unwanted) unwanted->Interrupt(Code::kCancelled);
  Call::WhenEnded(call, [self = shared_from_this(), name, absence](const Call& ended) {
    // With the connection lost, the next one asks again.
    if (ended.interrupted() || calls::IsGone(ended.sent_to())) return;
    self->EndAbsence(name, absence);
  });
}

void Resolver::EndAbsence(const std::string& name, const AbsencePtr& absence) {
  io::Lock lock(mutex_);
  if (std::exchange(absence->over, true)) return;
  absences_.erase(name);
  const auto notices = std::move(absence->notices);
  const calls::CallPtr await = std::move(absence->await);
  lock.Unlock();
  for (const auto& notice : notices) notice();
}

void Resolver::OnConnected() {
  node_->scheduler().Post([self = shared_from_this()] {
    io::Lock lock(self->mutex_);
    const auto absences = self->absences_;
    lock.Unlock();
    std::size_t count = 0;
    for (const auto& [name, absence] : absences)
      ++count <= kMostAwaits ? self->Await(name, absence) : self->EndAbsence(name, absence);
  });
}

}  // namespace objwire::nodes
