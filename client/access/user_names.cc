#include "objwire/client/access/user_names.h"

#include <pwd.h>
#include <unistd.h>

#include "objwire/runtime/value.h"

namespace objwire::access {
namespace {

// Under its number, the user would escape the rules and revocations that have its name.
Error CannotLookUp(uid_t user, const std::string& cause) {
  return {Code::kOverloaded, "cannot look up the user " + std::to_string(user) + ": " + cause};
}

}  // namespace

std::string UserNames::AskSystem(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> text(std::size_t{64} << 10);
  const int error = getpwuid_r(user, &entry, text.data(), text.size(), &found);
  if (error != 0 && error != ENOENT)
    throw CannotLookUp(user, std::generic_category().message(error));
  return found != nullptr ? Printable(entry.pw_name) : std::to_string(user);
}

void UserNames::Find(uid_t user, std::shared_ptr<void> owner, Done done) {
  if (const auto known = known_.find(user); known != known_.end()) return done(known->second);
  std::vector<Done>& waiting = waiting_[user];
  if (waiting.size() == kMostWaiting) return done(CannotLookUp(user, "the system does not answer"));
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return;
  scheduler_.Spawn([this, user, owner = std::move(owner)] {
    scheduler_.RunOnIoThread([this, user, owner, name = Try([&] { return ask_(user); })] {
      if (name.ok()) known_[user] = name.value();
      const auto all = waiting_.extract(user);
      for (const Done& one : all.mapped()) one(name);
    });
  });
}

}  // namespace objwire::access
