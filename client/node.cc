#include "objwire/client/node.h"

#include "objwire/client/description.h"

#include "objwire/client/input/text_file.h"
#include "objwire/client/io/revocable.h"
#include "objwire/client/node/core.h"
#include "objwire/client/node/watcher.h"

namespace objwire {

Node::Node(std::shared_ptr<nodes::Core> core) : core_(std::move(core)) {}
Node::Node(Node&& other) noexcept = default;

Node& Node::operator=(Node other) noexcept {
  core_.swap(other.core_);
  return *this;
}

Node::~Node() { Close(); }

Node Node::Connect(NodeOptions options) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (options.broker.empty()) options.broker = variable("OBJWIRE_BROKER");
  if (options.ca_file.empty()) options.ca_file = variable("OBJWIRE_CA");
  if (options.certificate_file.empty()) options.certificate_file = variable("OBJWIRE_CERTIFICATE");
  if (options.token.empty()) options.token = variable("OBJWIRE_TOKEN");
  if (const std::string file = variable("OBJWIRE_TOKEN_FILE");
      options.token.empty() && !file.empty())
    options.token = input::ReadTokenFile(file);
  const std::vector<io::Address> addresses = options.broker.empty()
                                                 ? std::vector{io::Address::Default()}
                                                 : io::Address::ParseList(options.broker);
  Node node(nodes::Core::Start(std::move(options)));
  node.core_->Connect(addresses);
  return node;
}

Node Node::Listen(std::string_view addresses, NodeOptions options) {
  const std::vector<io::Address> parsed = io::Address::ParseList(addresses);
  Node node(nodes::Core::Start(std::move(options)));
  node.core_->acceptor().Bind(
      parsed, std::make_shared<access::Gate>(
                  access::GateSettings::From(node.core_->context().options()), parsed));
  node.core_->Listen();
  return node;
}

nodes::Core& Node::core() const {
  if (core_ == nullptr) throw Error(Code::kMisuse, "this Node has been moved from");
  core_->context().ThrowIfForked();
  return *core_;
}

std::vector<std::string> Node::addresses() const {
  std::vector<std::string> addresses;
  for (const io::Address& address : core().acceptor().addresses())
    addresses.push_back(address.ToString());
  return addresses;
}

Handle Node::Publish(std::string_view name, Ref object, Sharing sharing) {
  return core().publisher().Publish(name, std::move(object), sharing);
}

Handle Node::WhenNameLost(std::function<void(const std::string&)> notice) {
  return core().publisher().WhenLost(std::move(notice));
}

Ref Node::Lookup(std::string_view name) { return core().finder().Lookup(name); }
Ref Node::WaitFor(std::string_view name) { return core().finder().WaitFor(name); }
std::vector<std::string> Node::Names() {
  return core().Directory().Send<std::vector<std::string>, "names">();
}

Handle Node::Watch(const Ref& object, std::string_view key,
                   std::function<void(const Update&)> callback, Delivery delivery) {
  return Watch<Value>(object, key, std::move(callback), delivery);
}

Handle Node::WatchTopic(std::string_view pattern, std::function<void(const Update&)> callback,
                        Delivery delivery) {
  return WatchTopic<Value>(pattern, std::move(callback), delivery);
}

Ref Node::Checked(Ref object, std::string_view name, const std::vector<Requirement>& requirements) {
  const Description description = Describe(object);
  internal::CheckRequirements(
      requirements, name, [&](const Requirement& required) -> const Signature* {
        if (const auto* method = description.Answering(required.selector.name(),
                                                       required.signature->arguments.size()))
          return &method->signature;
        // One that is forwarded has no signature to contradict the interface.
        return object.RespondsTo(required.selector) ? required.signature : nullptr;
      });
  return object;
}

Handle Node::WatchAny(const Ref* object, std::string_view key, internal::UpdateCallback callback,
                      Delivery delivery) {
  calls::NodeContext& context = core().context();
  if (object != nullptr)
    return nodes::WatchObject(context, *object, std::string(key), std::move(callback), delivery);
  return nodes::WatchTopics(context, core().finder().BrokerRoot(), std::string(key),
                            std::move(callback), delivery);
}

void Node::Emit(std::string_view topic, const Value& value) { core().emitter().Emit(topic, value); }

void Node::Flush() {
  calls::NodeContext& context = core().context();
  context.oneway_calls().AwaitDelivery(context.Deadline(), CallScope::StopToken());
  if (std::optional<Error> failure = context.oneway_calls().TakeFailure())
    throw *std::move(failure);
}

Ref Node::BrokerRoot() { return core().finder().BrokerRoot(); }
NodeStats Node::Stats() const { return core().sessions().Stats(); }

void Node::Close() {
  if (core_ != nullptr) core_->Close();
}

Handle WhenGone(const Ref& proxy, std::function<void()> notice) {
  calls::Route* const route = calls::RouteOf(calls::Nearest(proxy));
  if (route == nullptr) return {};
  const auto guarded = std::make_shared<io::Revocable<>>(std::move(notice));
  const auto registration = std::make_shared<Handle>(
      route->WhenGone([guarded, context = route->node().shared_from_this()] {
        context->Execute([guarded] { (*guarded)(); });
      }));
  return Handle([guarded, registration] { guarded->Revoke(); });
}

Value GetPublished(const Ref& object, std::string_view property) {
  return calls::RouteOf(object) != nullptr ? object.Send<Value, "objwire.published:">(property)
                                           : object.Get(property);
}

WhileWaiting::WhileWaiting(std::function<void()> check)
    : check_(std::move(check)),
      outer_(std::exchange(io::Thread::Current().while_waiting, &check_)) {}

WhileWaiting::~WhileWaiting() { io::Thread::Current().while_waiting = outer_; }

std::string Caller() { return std::string(CallScope::context().caller.value_or("")); }

}  // namespace objwire
