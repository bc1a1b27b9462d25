#include "objwire/client/node/publisher.h"

#include "objwire/client/calls/send.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/claim.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {
namespace {

constexpr SelectorLiteral kAnnounce("publish:object:replica:claim:");
constexpr SelectorLiteral kWithdraw("withdraw:object:");

}  // namespace

Ref Publisher::Find(std::string_view name) {
  const io::Lock lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.object : nullptr;
}

std::vector<std::string> Publisher::Names() {
  std::vector<std::string> names;
  const io::Lock lock(mutex_);
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

Handle Publisher::Publish(std::string_view name_view, Ref object, Sharing sharing) {
  CheckName(name_view);
  if (!object) throw Error(Code::kBadArguments, "nil cannot be published");
  const std::string name(name_view);
  const Entry entry{std::move(object), sharing};
  {
    const io::Lock lock(mutex_);
    if (!entries_.try_emplace(name, entry).second)
      throw Error(Code::kNameTaken, "this node has published \"" + name + "\" already");
    ++name_counts_[entry.object];
  }
  try {
    const auto announce = [&] {
      core_.Directory()
          .SendAsync<void, kAnnounce>(name, entry.object, sharing == Sharing::kReplica,
                                      MakeClaim(secret_, round_))
          .Get();
    };
    core_.has_broker() ? UntilBrokerAnswers(core_.context(), announce)
                       : core_.name_waiters().Release(name);
  } catch (...) {
    Remove(name);
    throw;
  }
  return Handle([weak = core_.weak_from_this(), name] {
    const auto core = weak.lock();
    if (core == nullptr || core->context().forked()) return;
    if (const Ref nameless = core->publisher().Remove(name)) core->context().Revoke(nameless);
  });
}

void Publisher::RestoreSoon() {
  ++round_;
  RestoreLater({round_, std::nullopt});
}

void Publisher::RestoreLater(Restoration job, Clock::duration delay) {
  core_.context().scheduler().Post(
      [core = core_.shared_from_this(), job = std::move(job)] { core->publisher().Restore(job); },
      delay);
}

void Publisher::Restore(Restoration job) {
  const Ref directory = core_.DirectoryIfConnected();
  if (job.round != round_ || !directory || core_.context().closing()) return;
  Table wanted = Entries();
  if (job.names)
    std::erase_if(wanted, [&](const auto& one) { return !job.names->contains(one.first); });
  job.names.emplace();
  const auto progress = std::make_shared<Progress>(std::move(job), directory);
  {
    const io::Lock lock(progress->mutex);
    progress->unanswered = wanted.size();
  }
  for (const auto& [name, entry] : wanted) {
    calls::Ask<void, kAnnounce>(
        core_.context(), directory, core_.context().options().call_timeout.duration(),
        [core = core_.shared_from_this(), progress, name,
         object = entry.object](const Result<void>& announced) {
          core->publisher().OnAnnounced(*progress, name, object, announced);
        },
        name, entry.object, entry.sharing == Sharing::kReplica, MakeClaim(secret_, round_));
  }
}

void Publisher::OnAnnounced(Progress& progress, const std::string& name, const Ref& object,
                            const Result<void>& announced) {
  if (calls::IsGone(progress.directory)) return;  // The next connection starts again.
  const bool restored = announced.ok() && MarkRestored(name, object);
  if (!announced.ok()) {
    if (progress.next.backoff.fresh())
      io::LogWarning("cannot restore a name yet: " + announced.error().message());
    if (announced.error().code() == Code::kNameTaken) TellLoss(name);
  } else if (!restored) {
    // It was withdrawn while the announcement was on its way, which may have replaced a newer one.
    static_cast<void>(Withdraw(name, object));
  }
  io::Lock lock(progress.mutex);
  if (!restored) progress.next.names->insert(name);
  progress.cut_off |= !announced.ok() && announced.error().code() == Code::kUnreachable;
  if (--progress.unanswered != 0) return;
  const bool cut_off = progress.cut_off;
  lock.Unlock();

  // This broker has lost etcd, and another may not have. Each is tried once.
  if (!cut_off) moves_ = 0;
  if (cut_off && core_.uplink() != nullptr && ++moves_ < core_.uplink()->address_count()) {
    return calls::RouteOf(progress.directory)
        ->connection()
        ->Cut(Error(Code::kPeerLost, "this node is moving to a broker that can restore its names"));
  }
  const Clock::duration delay = progress.next.backoff.Next();
  if (!progress.next.names->empty()) RestoreLater(std::move(progress.next), delay);
}

bool Publisher::MarkRestored(const std::string& name, const Ref& object) {
  const io::Lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || entry->second.object != object) return false;
  entry->second.lost = false;
  return true;
}

Handle Publisher::WhenLost(std::function<void(const std::string&)> notice) {
  const auto added = std::make_shared<io::Revocable<const std::string&>>(std::move(notice));
  const io::Lock lock(mutex_);
  loss_notices_.push_back(added);
  return Handle([weak = core_.weak_from_this(), added] {
    added->Revoke();
    const auto core = weak.lock();
    if (core == nullptr || core->context().forked()) return;
    Publisher& publisher = core->publisher();
    const io::Lock relock(publisher.mutex_);
    std::erase(publisher.loss_notices_, added);
  });
}

void Publisher::Lost(const std::string& name) {
  io::LogWarning("the name " + name + " has gone to another owner");
  TellLoss(name);
  RestoreLater({round_, std::set{name}});
}

void Publisher::TellLoss(const std::string& name) {
  io::Lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || std::exchange(entry->second.lost, true)) return;
  const Ref object = entry->second.object;
  std::set<std::string> other_names;
  for (auto other = entries_.begin(); name_counts_[object] > 1 && other != entries_.end();
       ++other) {
    if (other->second.object == object && !other->second.lost) other_names.insert(other->first);
  }
  const auto notices = loss_notices_;
  lock.Unlock();
  // Its holders then look their names up again. The broker drops the object's other names too.
  core_.context().Revoke(object);
  if (!other_names.empty()) RestoreLater({round_, std::move(other_names)});
  for (const auto& notice : notices) core_.context().Execute([notice, name] { (*notice)(name); });
}

Future<void> Publisher::Withdraw(const std::string& name, const Ref& object,
                                 std::optional<Clock::time_point> deadline) {
  const Ref directory = core_.DirectoryIfConnected();
  // If this fails the connection is going, and the name with it.
  const Clock::duration patience = core_.context().options().drain_timeout.duration();
  if (!directory) return directory.SendAsync<void, kWithdraw>(name, object);  // Nil's answer.
  return Future<void>(calls::SendTyped<void, kWithdraw>(
      core_.context(), directory, deadline.value_or(io::Now() + patience), name, object));
}

void Publisher::WithdrawAll(Clock::time_point deadline) {
  std::vector<Future<void>> withdrawals;
  for (const auto& [name, entry] : Entries())
    withdrawals.push_back(Withdraw(name, entry.object, deadline));
  for (Future<void>& withdrawal : withdrawals) static_cast<void>(withdrawal.TryGet());
}

Ref Publisher::Remove(const std::string& name) {
  io::Lock lock(mutex_);
  const auto entry = entries_.extract(name);
  if (entry.empty()) return nullptr;
  const Ref& object = entry.mapped().object;
  const bool last = --name_counts_[object] == 0;
  if (last) name_counts_.erase(object);
  lock.Unlock();
  static_cast<void>(Withdraw(name, object).TryGet());
  return last ? object : nullptr;
}

Publisher::Table Publisher::Entries() {
  const io::Lock lock(mutex_);
  return entries_;
}

void Publisher::Clear() {
  io::Lock lock(mutex_);
  const auto entries = std::exchange(entries_, {});
  name_counts_.clear();
  lock.Unlock();
}

}  // namespace objwire::nodes
