// Where a node applies the policy: to each reference that leaves or enters it, and to each call.
//
// A peer whose rights are restricted gets a guard in place of the object that it looks up. The node
// that it is connected to makes the guard: the broker on a relayed route, and the owner on a direct
// one. Every object that comes out of a guard is guarded under the same name. The guard stays with
// the reference wherever that is handed on, and judges each call by its own caller's rights.
//
// Nothing outside the membrane knows what a guard is made of.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "objwire/client/access/rights.h"
#include "objwire/client/io/locks.h"
#include "objwire/runtime/type.h"

namespace objwire::access {
class Gate;
}

namespace objwire::calls {

class Call;
class Connection;
class NodeContext;
class Permissions;

// What the membrane has noted in a call that has passed through a guard.
struct Passage {
  Ref guard;
  bool checked = false;  // The guard has judged it.
};

// Thread-safe.
class Membrane {
 public:
  explicit Membrane(NodeContext& node) : node_(node) {}

  // These two come before the node has any connection. `permissions` must never go.
  void SetRoot(const Ref& root, const Permissions& permissions);
  // A broker judges relayed callers too, and tells the next node whose call it is relaying.
  void BecomeBroker() { is_broker_ = true; }
  bool is_broker() const { return is_broker_; }
  bool IsRoot(const Ref& object) const { return object.object() == root_; }
  // Where a broker looks up the rights of a relayed caller.
  void SetGate(std::shared_ptr<const access::Gate> gate);

  // What to give a peer with `rights` that has looked `object` up as `name`.
  Ref Grant(const access::Rights& rights, const std::string& name, Ref object);
  // Marks every guard of `object`, which is this process's, gone.
  void Revoke(const Ref& object);

  // For a session, where references leave. Each becomes what should travel in its place.
  std::vector<Ref> Leaving(std::span<const Ref> references, const Connection& to) const;
  // Between brokers, a guard travels home as its object, with a Guarded frame. If `leaving` is such
  // a guard, this returns that frame, with no index yet, and the object. It takes no lock.
  std::optional<std::pair<wire::Guarded, Ref>> SplitGuard(const Ref& leaving,
                                                          const Connection& to) const;
  // For a session between brokers, where references enter: puts those guards back.
  void Entering(std::span<Ref> references, std::span<const wire::Guarded> guards);
  bool IsBetweenBrokers(const Connection& connection) const;

  // What the program should be given for a reference that has arrived. A promise that has been kept
  // becomes its result, and a guard of this process's own object becomes that object.
  static Ref Unwrap(Ref ref);
  // If true, Unwrap would not change it.
  static bool IsPlain(const Ref& ref);
  // For an object in the result of a call that has passed through a guard.
  static Ref GuardResult(const Passage& passage, Ref object);
  // Whether `ref` is a guard that judges its calls. Calls from this process are never judged, so
  // the library must not send on a peer's behalf to such a reference.
  static bool Judges(const Ref& ref);

  // For a built-in selector on its way to `target`, which may have no guard. Fails with kDenied.
  static Result<void> CheckBuiltin(Call& call, const Ref& target);
  // For a call to the root object, with its decoded arguments. Throws kDenied.
  void CheckCallToRoot(const Call& call, const Signature& declared, void* const* arguments) const;

 private:
  class Guard;
  enum class Side : bool {
    kOwners,   // It judges each call, and guards the objects in its result.
    kCallers,  // Around a callback: it judges nothing, but guards the objects that it is given.
  };
  // The object, and the side and name of its guard.
  using Key = std::tuple<const internal::Object*, Side, std::string>;

  // The one guard that `object` has under `name`. An object that is guarded already stays as it is.
  Ref Wrap(const std::string& name, Ref object, Side side);
  void Forget(const Key& key);
  // Throws kDenied.
  void Judge(Call& call, const std::string& name);

  NodeContext& node_;
  const internal::Object* root_ = nullptr;
  const Permissions* root_permissions_ = nullptr;
  bool is_broker_ = false;

  io::Mutex mutex_;
  std::shared_ptr<const access::Gate> gate_ OBJWIRE_GUARDED_BY(mutex_);
  std::map<Key, Weak> guards_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::calls
