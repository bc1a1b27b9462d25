#include "objwire/client/node/publisher.h"

#include <deque>

#include "objwire/client/calls/guard.h"
#include "objwire/client/io/log.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {

struct Publisher::Root {
  explicit Root(std::weak_ptr<Core> owner) : core(std::move(owner)) {}

  std::shared_ptr<Core> Alive() const {
    if (auto alive = core.lock()) return alive;
    throw Error(Code::kGone, "the node is closed");
  }
  std::shared_ptr<Core> OnlyForTheBroker() const {
    if (Caller() != access::Rights::OfBroker()->identity())
      throw Error(Code::kDenied, "only a node's broker may send that");
    return Alive();
  }

  Binding Lookup(const std::string& name) const {
    const access::Rights& rights = calls::RightsOfCaller();
    rights.Require(wire::Rights::LOOKUP, name);
    const std::shared_ptr<Core> node = Alive();
    Ref object = node->publisher().Find(name);
    if (!object) throw NoSuchName(name);
    if (rights.restricted()) object = calls::Guard::Wrap(node->context(), name, std::move(object));
    return {std::move(object), node->context().id()};
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const auto& [name, entry] : Alive()->publisher().Entries()) {
      if (calls::RightsOfCaller().Allows(wire::Rights::LOOKUP, name)) names.push_back(name);
    }
    return names;
  }

  void Reconsider() const { OnlyForTheBroker()->neighbours().Reconsider({}); }
  void Lost(const std::string& name) const { OnlyForTheBroker()->publisher().Lost(name); }

  std::weak_ptr<Core> core;
};

Ref Publisher::MakeRoot() {
  [[maybe_unused]] static const Class cls =
      Define<Root>("objwire.Node")
          .Calls(Concurrency::kConcurrent)
          .Method("lookup:", &Root::Lookup, {"name"}, kIdempotent)
          .Method(
              "await:", [](const Root& root, const std::string& name) { root.Lookup(name); },
              {"name"}, kIdempotent)
          .Method("names", &Root::Names, {}, kIdempotent)
          .Method("reconsider", &Root::Reconsider, {}, kIdempotent)
          .Method("lost:", &Root::Lost, {"name"});
  return New<Root>(core_.weak_from_this());
}

Ref Publisher::Find(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.object : nullptr;
}

Handle Publisher::Publish(std::string_view name_view, Ref object, Sharing sharing) {
  CheckName(name_view);
  if (!object) throw Error(Code::kBadArguments, "nil cannot be published");
  const std::string name(name_view);
  const Entry entry{std::move(object), sharing};
  {
    const std::lock_guard lock(mutex_);
    if (!entries_.try_emplace(name, entry).second)
      throw Error(Code::kNameTaken, "this node has published \"" + name + "\" already");
    ++name_counts_[entry.object];
  }
  try {
    if (core_.has_broker())
      UntilBrokerAnswers(core_.context(), [&] { Announce(core_.Directory(), name, entry).Get(); });
  } catch (...) {
    Remove(name);
    throw;
  }
  return Handle([weak = core_.weak_from_this(), name] {
    const auto core = weak.lock();
    if (core == nullptr || core->context().forked()) return;
    if (const Ref nameless = core->publisher().Remove(name)) core->context().revoke(nameless);
  });
}

Future<void> Publisher::Announce(const Ref& directory, const std::string& name,
                                 const Entry& entry) const {
  return directory.SendAsync<void, "publish:object:replica:claim:">(
      name, entry.object, entry.sharing == Sharing::kReplica, claim_ << 16 | (round_ & 0xffff));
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
  if (job.round != round_ || !directory || core_.context().closed) return;
  Table wanted = Entries();
  if (job.names)
    std::erase_if(wanted, [&](const auto& one) { return !job.names->contains(one.first); });
  job.names.emplace();
  std::deque<Future<void>> answers;
  for (const auto& [name, entry] : wanted) answers.push_back(Announce(directory, name, entry));
  bool cut_off = false;
  for (const auto& [name, entry] : wanted) {
    const Result<void> announced = answers.front().TryGet();
    answers.pop_front();
    if (calls::IsGone(directory)) return;  // The next connection starts again.
    if (announced.ok() && MarkRestored(name, entry.object)) continue;
    job.names->insert(name);
    if (announced.ok()) {
      // It was withdrawn while the announcement was on its way, which may have replaced a newer
      // one.
      static_cast<void>(Retract(name, entry.object));
      continue;
    }
    if (job.backoff.fresh())
      io::LogWarning("cannot restore a name yet: " + announced.error().message());
    if (announced.error().code() == Code::kNameTaken) TellLoss(name);
    cut_off = cut_off || announced.error().code() == Code::kUnreachable;
  }
  // This broker has lost etcd, and another may not have. Each is tried once.
  if (!cut_off) moves_ = 0;
  if (cut_off && core_.uplink() != nullptr && ++moves_ < core_.uplink()->address_count()) {
    return static_cast<session::Link*>(calls::RouteOf(directory)->peer())
        ->Cut(Error(Code::kPeerLost, "this node is moving to a broker that can restore its names"));
  }
  const Clock::duration delay = job.backoff.Next();
  if (!job.names->empty()) RestoreLater(std::move(job), delay);
}

bool Publisher::MarkRestored(const std::string& name, const Ref& object) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || entry->second.object != object) return false;
  entry->second.lost = false;
  return true;
}

Handle Publisher::WhenLost(std::function<void(const std::string&)> notice) {
  const auto added = std::make_shared<Revocable<const std::string&>>(std::move(notice));
  const std::lock_guard lock(mutex_);
  loss_notices_.push_back(added);
  return Handle([weak = core_.weak_from_this(), added] {
    added->Revoke();
    const auto core = weak.lock();
    if (core == nullptr || core->context().forked()) return;
    const std::lock_guard lock(core->publisher().mutex_);
    std::erase(core->publisher().loss_notices_, added);
  });
}

void Publisher::Lost(const std::string& name) {
  io::LogWarning("the name " + name + " has gone to another owner");
  TellLoss(name);
  RestoreLater({round_, std::set{name}});
}

void Publisher::TellLoss(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end() || std::exchange(entry->second.lost, true)) return;
  const Ref object = entry->second.object;
  std::set<std::string> other_names;
  for (auto other = entries_.begin(); name_counts_[object] > 1 && other != entries_.end();
       ++other) {
    if (other->second.object == object && !other->second.lost) other_names.insert(other->first);
  }
  const auto notices = loss_notices_;
  lock.unlock();
  // Its holders then look their names up again. The broker drops the object's other names too.
  core_.context().revoke(object);
  if (!other_names.empty()) RestoreLater({round_, std::move(other_names)});
  for (const auto& notice : notices) core_.context().Execute([notice, name] { (*notice)(name); });
}

Future<void> Publisher::Retract(const std::string& name, const Ref& object,
                                std::optional<Clock::time_point> deadline) {
  const Ref directory = core_.DirectoryIfConnected();
  // If this fails the connection is going, and the name with it.
  const CallScope brief(
      nullptr, deadline.value_or(Clock::now() + core_.context().options().close_grace.duration()));
  return directory.SendAsync<void, "withdraw:object:">(name, object);
}

void Publisher::RetractAll(Clock::time_point deadline) {
  std::vector<Future<void>> retractions;
  for (const auto& [name, entry] : Entries())
    retractions.push_back(Retract(name, entry.object, deadline));
  for (Future<void>& retraction : retractions) static_cast<void>(retraction.TryGet());
}

Ref Publisher::Remove(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.extract(name);
  if (entry.empty()) return nullptr;
  const Ref& object = entry.mapped().object;
  const bool last = --name_counts_[object] == 0;
  if (last) name_counts_.erase(object);
  lock.unlock();
  static_cast<void>(Retract(name, object).TryGet());
  return last ? object : nullptr;
}

Publisher::Table Publisher::Entries() {
  const std::lock_guard lock(mutex_);
  return entries_;
}

void Publisher::Clear() {
  std::unique_lock lock(mutex_);
  const auto entries = std::exchange(entries_, {});
  name_counts_.clear();
  lock.unlock();
}

}  // namespace objwire::nodes
