// All the watches of one property or event of one object, and the selectors that start them.
#pragma once

#include <map>

#include "objwire/client/feeds/watch.h"
#include "objwire/runtime/observe.h"

namespace objwire::feeds {

// Thread-safe.
class Watchers final : public internal::Observer {
 public:
  // Adds `watch` until the handle goes.
  static Handle Add(const Ref& object, const std::string& key, const std::shared_ptr<Watch>& watch);
  static Readers ReadersOf(const Ref& object, std::string_view key);

  explicit Watchers(std::string key) : key_(std::move(key)) {}
  void Changed(const Type& type, const void* value) override;
  // It must make no difference to the object's callers, so the setter does not fail.
  void Missed(const Error& error) override;

 private:
  using List = std::vector<std::shared_ptr<Watch>>;

  std::shared_ptr<const List> Current();

  const std::string key_;
  io::SpinLock lock_;
  std::map<std::uint64_t, std::shared_ptr<Watch>> by_serial_ OBJWIRE_GUARDED_BY(lock_);
  std::shared_ptr<const List> copy_ OBJWIRE_GUARDED_BY(lock_);  // Null once they have changed.
};

// Adds the built-in selectors of watches, traces and streams, once.
void InstallBuiltins();

}  // namespace objwire::feeds
