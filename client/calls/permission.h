// What a peer needs in order to send one of objwire's own selectors: the built-in ones, which every
// object answers, and those of a node's root object. Each is declared together with its method.
#pragma once

#include <map>
#include <string>

#include "objwire/client/access/rights.h"
#include "objwire/runtime/define.h"

namespace objwire::calls {

struct Permission {
  enum class Who : std::uint8_t {
    kNobody,
    kAnyPeer,
    kBrokers,     // The node that this one connected to, or another broker of its cluster.
    kPublishers,  // Whoever may publish some name.
    kGrantees,    // Whoever the policy grants `action` on the name that `subject` says.
  };
  enum class Subject : std::uint8_t {
    kObject,         // The name that the object was reached by; for a root, the broker's own.
    kGetter,         // That name, and the getter of the property that the first argument names.
    kSetter,         // Likewise its setter.
    kFirstArgument,  // For a root: the name, topic or pattern that is its first argument.
  };

  Who who = Who::kNobody;
  access::Action action{};
  Subject subject = Subject::kObject;
};

inline constexpr Permission kAnyPeer{Permission::Who::kAnyPeer};
inline constexpr Permission kBrokersOnly{Permission::Who::kBrokers};
inline constexpr Permission kPublishersOnly{Permission::Who::kPublishers};
constexpr Permission Needs(access::Action action,
                           Permission::Subject subject = Permission::Subject::kObject) {
  return {Permission::Who::kGrantees, action, subject};
}

// By selector. Fill it before any node can use it; after that it is read with no lock.
class Permissions {
 public:
  // Those of the selectors that every object answers.
  static Permissions& OfBuiltins();

  // Adds the method to `builder`, exported, and records what it needs.
  template <class T, class F>
  void Declare(Builder<T>& builder, const char* selector, Permission permission, F method,
               MethodFlags flags = kNoFlags) {
    builder.Method(selector, std::move(method), {}, kExported | flags);
    by_selector_[selector] = permission;
  }

  // For a selector that a route answers.
  void Declare(std::string_view selector, Permission permission) {
    by_selector_[std::string(selector)] = permission;
  }

  // Nobody may send a selector that has not been declared.
  Permission Of(const std::string& selector) const;

 private:
  std::map<std::string, Permission> by_selector_;
};

}  // namespace objwire::calls
