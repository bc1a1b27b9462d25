#include "objwire/client/node/root.h"

#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {
namespace {

class Root {
 public:
  explicit Root(std::weak_ptr<Core> core) : core_(std::move(core)) {}

  LookupResult Lookup(const std::string& name) const {
    const std::shared_ptr<Core> core = Core::Alive(core_);
    Ref object = core->publisher().Find(name);
    if (!object) throw NoSuchName(name);
    calls::NodeContext& node = core->context();
    return {node.membrane().Grant(calls::RightsOfCaller(), name, std::move(object)), node.id()};
  }

  void Await(const std::string& name, Reply<void> reply, const std::stop_token& stop) const {
    const std::shared_ptr<Core> core = Core::Alive(core_);
    core->name_waiters().Add(name, std::move(reply), stop,
                             [&] { return static_cast<bool>(core->publisher().Find(name)); });
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names = Core::Alive(core_)->publisher().Names();
    std::erase_if(names, [](const std::string& name) {
      return !calls::RightsOfCaller().Allows(wire::Rights::LOOKUP, name);
    });
    return names;
  }

  void Reconsider() const { Core::Alive(core_)->neighbours().Reconsider({}); }
  void Lost(const std::string& name) const { Core::Alive(core_)->publisher().Lost(name); }

 private:
  const std::weak_ptr<Core> core_;
};

calls::Permissions DefineRootClass() {
  constexpr calls::Permission kLookup =
      Needs(wire::Rights::LOOKUP, calls::Permission::Subject::kFirstArgument);
  calls::Permissions all;
  Builder<Root> root = Define<Root>("objwire.Node");
  root.Calls(Concurrency::kConcurrent);
  all.Declare(root, "lookup:", kLookup, &Root::Lookup, kIdempotent);
  all.Declare(root, "await:", kLookup, &Root::Await, kIdempotent);
  all.Declare(root, "names", calls::kAnyPeer, &Root::Names, kIdempotent);
  all.Declare(root, "reconsider", calls::kBrokersOnly, &Root::Reconsider, kIdempotent);
  all.Declare(root, "lost:", calls::kBrokersOnly, &Root::Lost);
  return all;
}

}  // namespace

const calls::Permissions& RootPermissions() {
  static const auto& permissions = *new calls::Permissions(DefineRootClass());
  return permissions;
}

Ref MakeRoot(Core& core) {
  RootPermissions();
  return New<Root>(core.weak_from_this());
}

}  // namespace objwire::nodes
