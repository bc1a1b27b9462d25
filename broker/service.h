// What the parts of a broker's root object have in common. Each part is a serial object, so the
// calls to one keep their order, and never wait for those to another.
#pragma once

#include "objwire/broker/parts.h"

namespace objwire::broker {

class Service {
 public:
  explicit Service(std::weak_ptr<Parts> parts) : parts_(std::move(parts)) {}

 protected:
  std::shared_ptr<Parts> parts() const {
    if (auto alive = parts_.lock()) return alive;
    throw Error(Code::kGone, "the broker has stopped");
  }

 private:
  const std::weak_ptr<Parts> parts_;
};

// A part's class, and how to make its one object.
struct ServiceClass {
  Class cls;
  Ref (*make)(const std::weak_ptr<Parts>& parts);
};

// Each defines its class, and adds what its selectors need to `permissions`.
ServiceClass DefineNameService(calls::Permissions& permissions);
ServiceClass DefineTopicService(calls::Permissions& permissions);
ServiceClass DefineAdminService(calls::Permissions& permissions);

template <class T>
ServiceClass Register(Builder<T>& builder) {
  return {builder.Register(),
          [](const std::weak_ptr<Parts>& parts) -> Ref { return New<T>(parts); }};
}

// Null for the broker's own process.
inline Directory::SessionPtr CallersSession() {
  calls::Connection* const origin = calls::Call::Current()->origin();
  if (origin == nullptr) return nullptr;
  return std::static_pointer_cast<session::Session>(origin->shared_from_this());
}

template <class T>
std::function<void(const Result<T>&)> Answering(Reply<T> reply) {
  return [shared = std::make_shared<Reply<T>>(std::move(reply))](const Result<T>& result) {
    if (!result.ok()) return shared->Fail(result.error());
    if constexpr (std::is_void_v<T>) {
      shared->Send();
    } else {
      shared->Send(result.value());
    }
  };
}

// `body` gets the function that answers, and may throw instead of calling it.
template <class T, class Body>
void Answer(Reply<T> reply, Body body) {
  const auto done = Answering(std::move(reply));
  if (const Result<void> started = Try([&] { body(done); }); !started.ok()) done(started.error());
}

}  // namespace objwire::broker
