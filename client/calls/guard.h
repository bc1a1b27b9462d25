// Holds the policy to an object that was reached by a name, and to every object that comes of it.
//
// The node that a restricted peer is connected to gives it a guard in place of the object: the
// broker on a relayed route, and the owner on a direct one. The guard stays with the reference
// wherever that is handed on, and judges each call by its own caller's rights.
#pragma once

#include <map>
#include <mutex>

#include "objwire/client/calls/route.h"

namespace objwire::calls {

class Guard final : public Route {
 public:
  enum class Side : bool {
    kOwners,   // Checks each call. Guards the objects in its result.
    kCallers,  // Around a callback: checks nothing, but guards the objects that it is given.
  };
  using Key = std::tuple<const internal::Object*, Side, std::string>;

  // The one guard that `object` has under `name`. An object that is guarded already stays as it is.
  static Ref Wrap(Context& context, const std::string& name, Ref object, Side side = Side::kOwners);
  // For a result of a call that passed through this guard.
  Ref WrapResult(Ref object) const;
  // The object of this process that a guard stands for; otherwise `ref` itself.
  static Ref Home(const Ref& ref);
  // Marks every guard of `object` gone.
  static void Revoke(Context& context, const Ref& object);

  Guard(Context& context, std::string name, Ref target, Side side)
      : context_(context.shared_from_this()),
        name_(std::move(name)),
        target_(std::move(target)),
        side_(side) {}
  ~Guard() override;

  bool Start(CallPtr call, Room room) override;
  Context& context() const override { return *context_; }
  std::string Name() const override { return name_; }
  Ref Current() const override { return target_; }
  std::size_t Load() const override;
  Side side() const { return side_; }
  const Ref& target() const { return target_; }

 private:
  void Check(Call& call) const;

  const std::shared_ptr<Context> context_;
  const std::string name_;
  Ref target_;
  const Side side_;
  Handle target_gone_;
};

struct GuardTable {
  std::mutex mutex;
  std::map<Guard::Key, Weak> guards;
};

}  // namespace objwire::calls
