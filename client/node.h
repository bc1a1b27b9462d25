// A Node publishes this process's objects and reaches those of others.
//
//   auto node = objwire::Node::Connect();
//   auto publication = node.Publish("lab.scope", objwire::New<Scope>());
//   objwire::Ref scope = node.Lookup("lab.scope");
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "objwire/client/options.h"
#include "objwire/client/update.h"
#include "objwire/runtime/interface.h"
#include "objwire/runtime/ref.h"

namespace objwire {

namespace nodes {
class Core;
}

enum class Sharing : bool {
  kExclusive,  // The name has one owner.
  kReplica,    // Several owners share its calls, which then have no order among themselves.
};

// Totals over a node's connections.
struct NodeStats {
  std::size_t connections = 0;
  std::size_t shared_memory_connections = 0;
  std::size_t exports = 0;          // Objects that peers hold.
  std::size_t imports = 0;          // Objects held of peers.
  std::size_t unanswered_sent = 0;  // Calls.
  std::size_t unanswered_received = 0;
  std::size_t queued_bytes = 0;
};

// Thread-safe. It has its own threads; destroying it closes it. Members that ask the broker throw
// Error, and heed the CallScope as a send does.
class Node {
 public:
  // Joins a broker, or a listening node. If that is absent, or goes, the node keeps trying and
  // restores its names and watches; meanwhile Lookup fails with kUnreachable. Throws only for what
  // trying again cannot mend, such as a bad address or token.
  static Node Connect(NodeOptions options = {});

  // Serves its own names, with no broker, at the comma-separated addresses. A Unix socket admits
  // this user and root, and others with the token. TCP needs the token, and TLS the token or a
  // certificate from the authority.
  static Node Listen(std::string_view addresses, NodeOptions options = {});

  Node(Node&& other) noexcept;
  Node& operator=(Node other) noexcept;
  ~Node();

  // Where it listens; a port given as 0 is filled in.
  std::vector<std::string> addresses() const;

  // Keeps `object` alive and reachable by name until the handle goes. Then, unless it has another
  // name here, it is withdrawn from all who hold it. Waits for an absent broker until the deadline.
  // Dropping the handle waits for the broker to confirm, for up to `drain_timeout`.
  Handle Publish(std::string_view name, Ref object, Sharing sharing = Sharing::kExclusive);

  // Calls `notice` with a name that this node published, when a cluster has given it to another
  // owner. The object is withdrawn then, and the node goes on trying to get the name back.
  Handle WhenNameLost(std::function<void(const std::string& name)> notice);

  // Never nil: throws kNoSuchName. The proxy follows the name when its owner or the broker
  // restarts.
  Ref Lookup(std::string_view name);
  // The same, but waits for the broker and the name until the deadline.
  Ref WaitFor(std::string_view name);
  // Both also check an interface against the live object, and throw kBadArguments with all that
  // does not fit.
  template <std::derived_from<Interface> Api>
  Api Lookup(std::string_view name) {
    return Api{Checked(Lookup(name), name, RequirementsOf<Api>())};
  }
  template <std::derived_from<Interface> Api>
  Api WaitFor(std::string_view name) {
    return Api{Checked(WaitFor(name), name, RequirementsOf<Api>())};
  }
  std::vector<std::string> Names();

  // Delivers an event's values, or a property's current value and then its changes, in order and
  // one at a time. After a restart it resumes by itself, with a gap. Once the handle has gone,
  // `callback` is not running on any other thread and is not called again.
  Handle Watch(const Ref& object, std::string_view key, std::function<void(const Update&)> callback,
               Delivery delivery = Delivery::kQueue);
  // The same with a type. Throws kBadArguments if the key's own type cannot become a T.
  template <class T>
  Handle Watch(const Ref& object, std::string_view key,
               std::type_identity_t<std::function<void(const UpdateOf<T>&)>> callback,
               Delivery delivery = Delivery::kQueue) {
    return WatchAny(&object, key, internal::UpdateCallback::Of<T>(std::move(callback)), delivery);
  }

  // Topics are dotted names at the broker. In a pattern, `*` matches one part and a final `**`
  // matches the rest.
  Handle WatchTopic(std::string_view pattern, std::function<void(const Update&)> callback,
                    Delivery delivery = Delivery::kQueue);
  template <class T>
  Handle WatchTopic(std::string_view pattern,
                    std::type_identity_t<std::function<void(const UpdateOf<T>&)>> callback,
                    Delivery delivery = Delivery::kQueue) {
    return WatchAny(nullptr, pattern, internal::UpdateCallback::Of<T>(std::move(callback)),
                    delivery);
  }
  // One-way. Throws if the broker is absent, or its policy denies the topic. To learn that, the
  // first emit on each topic waits for the answer of a broker that has a policy.
  void Emit(std::string_view topic, const Value& value = {});

  // Waits until each one-way call sent so far has reached its object, from where it runs even if
  // this process ends. Throws the error of the first one that has failed since the last Flush.
  void Flush();

  NodeStats Stats() const;
  // The broker's own object; wire.proto lists what it answers.
  Ref BrokerRoot();

  // Delivers the one-way calls, updates and stream items so far, for as long as their data keeps
  // moving. Then refuses new calls, lets running ones finish within `drain_timeout`, and ends every
  // connection. From one of the node's own methods it returns at once, and closes afterwards; from
  // anywhere else it waits for the end, and so for the published objects' destructors.
  void Close();

 private:
  friend nodes::Core;

  explicit Node(std::shared_ptr<nodes::Core> core);
  nodes::Core& core() const;
  static Ref Checked(Ref object, std::string_view name,
                     const std::vector<Requirement>& requirements);
  // With no object, `key` is a pattern of topics.
  Handle WatchAny(const Ref* object, std::string_view key, internal::UpdateCallback callback,
                  Delivery delivery);

  std::shared_ptr<nodes::Core> core_;
};

// Calls `notice` once, on the node's executor or threads, when the object behind a proxy is
// withdrawn or out of reach for good. For a proxy by name, that is its present owner's object.
// For an object of this process it never does.
Handle WhenGone(const Ref& proxy, std::function<void()> notice);

// As `object.Get(property)`, but if a long method has the object, this gives the value that was
// last published even when that method, or a call that waits behind it, is this node's own.
Value GetPublished(const Ref& object, std::string_view property);

// In a method that is serving a remote call, and in the coroutines and completions that the method
// starts: who sent the call, as verified by this node or its broker.
// That is "user:NAME" for a Unix user, "token:NAME", "cert:NAME", "anonymous" on an insecure
// listener, or "broker" for the node that this one connected to. Empty for this process itself.
std::string Caller();

// While it lives, `check` runs on this thread several times a second during its blocking sends, and
// its waits for a broker. A language binding looks for signals there, and stops the CallScope's
// token.
class WhileWaiting {
 public:
  explicit WhileWaiting(std::function<void()> check);
  WhileWaiting(const WhileWaiting&) = delete;
  WhileWaiting& operator=(const WhileWaiting&) = delete;
  ~WhileWaiting();

 private:
  const std::function<void()> check_;
  const std::function<void()>* const outer_;
};

}  // namespace objwire
