#include "objwire/broker/directory/registry.h"

#include <algorithm>

namespace objwire::broker {

Error NameTaken(const std::string& name, const std::string& claimant, bool by_replica) {
  return {Code::kNameTaken,
          "\"" + name + "\" is held by " + claimant + (by_replica ? " as a replica" : "")};
}

void MemoryRegistry::Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) {
  const Claimant wanted{broker_, claim, replica};
  std::unique_lock lock(mutex_);
  std::vector<Claimant>& claimants = claimants_[name];
  const auto own = std::ranges::find(claimants, NodeOf(claim),
                                     [](const Claimant& one) { return NodeOf(one.claim); });
  if (own != claimants.end() ? own->replica != replica || !Supersedes(claim, own->claim)
                             : !claimants.empty() && !(replica && claimants[0].replica)) {
    const Error taken = NameTaken(name, "another node", claimants[0].replica);
    lock.unlock();
    return done(taken);
  }
  (own != claimants.end() ? *own : claimants.emplace_back()) = wanted;
  lock.unlock();
  done({});
  events_.changed(name);
}

void MemoryRegistry::Release(const std::string& name, std::uint64_t claim, Done done) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(claimants_[name],
                  [claim](const Claimant& claimant) { return claimant.claim == claim; });
    if (claimants_[name].empty()) claimants_.erase(name);
  }
  done({});
  events_.changed(name);
}

std::vector<Claimant> MemoryRegistry::Claimants(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = claimants_.find(name);
  return found != claimants_.end() ? found->second : std::vector<Claimant>();
}

void MemoryRegistry::Read(const std::string& name,
                          std::function<void(std::vector<Claimant>)> done) {
  done(Claimants(name));
}

void MemoryRegistry::List(std::function<void(std::vector<std::string>)> done) {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, claimants] : claimants_) names.push_back(name);
  }
  done(std::move(names));
}

}  // namespace objwire::broker
