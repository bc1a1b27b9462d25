#include "objwire/client/node/root.h"

#include "objwire/client/calls/guard.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/names.h"

namespace objwire::nodes {
namespace {

struct Root {
  explicit Root(std::weak_ptr<Core> owner) : core(std::move(owner)) {}

  std::shared_ptr<Core> OnlyForTheBroker() const {
    if (Caller() != access::Rights::OfBroker()->identity())
      throw Error(Code::kDenied, "only a node's broker may send that");
    return Core::Alive(core);
  }

  LookupResult Lookup(const std::string& name) const {
    const access::Rights& rights = calls::RightsOfCaller();
    rights.Require(wire::Rights::LOOKUP, name);
    const std::shared_ptr<Core> node = Core::Alive(core);
    Ref object = node->publisher().Find(name);
    if (!object) throw NoSuchName(name);
    if (rights.restricted()) object = calls::Guard::Wrap(node->context(), name, std::move(object));
    return {std::move(object), node->context().id()};
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names = Core::Alive(core)->publisher().Names();
    std::erase_if(names, [](const std::string& name) {
      return !calls::RightsOfCaller().Allows(wire::Rights::LOOKUP, name);
    });
    return names;
  }

  void Reconsider() const { OnlyForTheBroker()->neighbours().Reconsider({}); }
  void Lost(const std::string& name) const { OnlyForTheBroker()->publisher().Lost(name); }

  std::weak_ptr<Core> core;
};

}  // namespace

Ref MakeRoot(Core& core) {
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
  return New<Root>(core.weak_from_this());
}

}  // namespace objwire::nodes
