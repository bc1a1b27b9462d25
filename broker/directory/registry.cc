#include "objwire/broker/directory/registry.h"

#include <algorithm>

namespace objwire::broker {

Error NameTaken(const std::string& name, const std::string& holder, bool by_replica) {
  return {Code::kNameTaken,
          "\"" + name + "\" is held by " + holder + (by_replica ? " as a replica" : "")};
}

void MemoryRegistry::Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) {
  const Holder wanted{broker_, claim, replica};
  std::unique_lock lock(mutex_);
  std::vector<Holder>& holders = holders_[name];
  const auto own = std::ranges::find(holders, NodeOf(claim),
                                     [](const Holder& one) { return NodeOf(one.claim); });
  if (own != holders.end() ? own->replica != replica || !Supersedes(claim, own->claim)
                           : !holders.empty() && !(replica && holders[0].replica)) {
    const Error taken = NameTaken(name, "another node", holders[0].replica);
    lock.unlock();
    return done(taken);
  }
  (own != holders.end() ? *own : holders.emplace_back()) = wanted;
  lock.unlock();
  done({});
  events_.changed(name);
}

void MemoryRegistry::Release(const std::string& name, std::uint64_t claim, Done done) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(holders_[name], [claim](const Holder& holder) { return holder.claim == claim; });
    if (holders_[name].empty()) holders_.erase(name);
  }
  done({});
  events_.changed(name);
}

std::vector<Holder> MemoryRegistry::Holders(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = holders_.find(name);
  return found != holders_.end() ? found->second : std::vector<Holder>();
}

void MemoryRegistry::Read(const std::string& name, std::function<void(std::vector<Holder>)> done) {
  done(Holders(name));
}

void MemoryRegistry::List(std::function<void(std::vector<std::string>)> done) {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, holders] : holders_) names.push_back(name);
  }
  done(std::move(names));
}

}  // namespace objwire::broker
