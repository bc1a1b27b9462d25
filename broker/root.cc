#include "objwire/broker/root.h"

#include "objwire/broker/service.h"
#include "objwire/client/queue.h"

namespace objwire::broker {
namespace {

struct Root {
  Ref ServiceFor(Selector selector) const {
    const auto found = services.find(selector);
    return found != services.end() ? found->second : nullptr;
  }

  std::unordered_map<Selector, Ref> services;
};

struct RootClasses {
  RootClasses() {
    Builder<Root> root = Define<Root>("objwire.Broker");
    root.LocalMethod("forwardingTargetForSelector:", &Root::ServiceFor);
    for (const ServiceClass& service : services) {
      for (const Method& method : service.cls.Methods()) {
        if ((method.flags & kExported) != 0) root.Export(method.selector);
      }
    }
  }

  calls::Permissions permissions;
  const std::array<ServiceClass, 3> services{DefineNameService(permissions),
                                             DefineTopicService(permissions),
                                             DefineAdminService(permissions)};
};

const RootClasses& TheRootClasses() {
  static const auto& classes = *new RootClasses;
  return classes;
}

}  // namespace

const calls::Permissions& RootPermissions() { return TheRootClasses().permissions; }

Ref MakeRoot(const std::weak_ptr<Parts>& parts) {
  Root root;
  for (const auto& [cls, make] : TheRootClasses().services) {
    const Ref service = make(parts);
    for (const Method& method : cls.Methods()) {
      if ((method.flags & kExported) != 0) root.services[method.selector] = service;
    }
  }
  return New<Root>(std::move(root));
}

Handle HoldIntroductions(const Ref& root) {
  return JoinQueue(root.If<Root>()->ServiceFor("introduce:"));
}

}  // namespace objwire::broker
