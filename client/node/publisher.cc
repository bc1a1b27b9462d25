#include "objwire/client/node/publisher.h"

#include "objwire/client/io/log.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {

struct Publisher::Root {
  explicit Root(std::weak_ptr<Core> owner) : core(std::move(owner)) {}

  Binding Lookup(std::string_view name) const {
    const std::shared_ptr<Core> alive = core.lock();
    Ref object = alive != nullptr ? alive->publisher().Find(name) : nullptr;
    if (!object) throw NoSuchName(name);
    return {std::move(object), alive->context().id()};
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    if (const std::shared_ptr<Core> alive = core.lock()) {
      for (const auto& [name, entry] : alive->publisher().Entries()) names.push_back(name);
    }
    return names;
  }

  std::weak_ptr<Core> core;
};

Ref Publisher::MakeRoot() {
  [[maybe_unused]] static const Class cls =
      Define<Root>("objwire.Node")
          .Calls(Concurrency::kConcurrent)
          .Method("lookup:", &Root::Lookup, {"name"}, kIdempotent)
          .Method(
              "await:", [](const Root& root, std::string_view name) { root.Lookup(name); },
              {"name"}, kIdempotent)
          .Method("names", &Root::Names, {}, kIdempotent);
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
    if (core_.uplink() != nullptr)
      UntilBrokerAnswers(core_.context(), [&] { Announce(name, entry); });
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

void Publisher::Announce(const std::string& name, const Entry& entry) {
  core_.Directory().Send<void, "publish:object:replica:claim:">(
      name, entry.object, entry.sharing == Sharing::kReplica, claim_);
}

void Publisher::RestoreSoon() {
  core_.context().scheduler().Post([core = core_.shared_from_this(), round = ++round_] {
    core->publisher().Restore(round, {});
  });
}

void Publisher::Restore(std::uint64_t round, io::Backoff backoff) {
  if (round != round_) return;
  bool contested = false;
  for (const auto& [name, entry] : Entries()) {
    const Result<void> announced =
        Try([&, &name = name, &entry = entry] { Announce(name, entry); });
    if (announced.ok()) {
      // It may have been withdrawn while the announcement was on its way.
      if (Find(name) != entry.object) static_cast<void>(Retract(name, entry.object));
      continue;
    }
    if (announced.error().code() == Code::kUnreachable || announced.error().code() == Code::kGone)
      return;
    if (backoff.fresh())
      io::LogWarning("cannot restore a name yet: " + announced.error().message());
    contested = true;
  }
  if (!contested) return;
  const Clock::duration delay = backoff.Next();
  core_.context().scheduler().Post([core = core_.shared_from_this(), round,
                                    backoff] { core->publisher().Restore(round, backoff); },
                                   delay);
}

Future<void> Publisher::Retract(const std::string& name, const Ref& object,
                                std::optional<Clock::time_point> deadline) {
  const Ref directory = core_.uplink() != nullptr ? core_.uplink()->RootIfConnected() : nullptr;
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
