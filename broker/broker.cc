#include "objwire/broker/broker.h"

#include "objwire/broker/directory.h"
#include "objwire/broker/topics.h"
#include "objwire/client/node/core.h"

namespace objwire::broker {
namespace {

// The root object; wire.proto describes its selectors. It is serial, which keeps topics in order.
struct Root {
  std::shared_ptr<Directory> directory;
  std::shared_ptr<Topics> topics;
};

session::Link& Caller() { return static_cast<session::Link&>(*calls::Call::Current()->origin); }

void DefineRootClass() {
  [[maybe_unused]] static const Class cls =
      Define<Root>("objwire.Broker")
          .Method(
              "lookup:",
              [](const Root& root, std::string_view name) {
                return root.directory->Lookup(name, Caller());
              },
              {"name"}, kIdempotent)
          .Method(
              "await:",
              [](const Root& root, const std::string& name, Reply<void> reply,
                 const std::stop_token& stop) {
                root.directory->Await(name, std::move(reply), stop);
              },
              {"name"}, kIdempotent)
          .Method(
              "names", [](const Root& root) { return root.directory->Names(); }, {}, kIdempotent)
          .Method(
              "publish:object:replica:claim:",
              [](const Root& root, const std::string& name, const Ref& object, bool replica,
                 std::uint64_t claim) {
                root.directory->Publish(name, object, replica, claim, Caller());
              },
              {"name", "object", "replica", "claim"}, kIdempotent)
          .Method(
              "withdraw:object:",
              [](const Root& root, const std::string& name, const Ref& object) {
                root.directory->Withdraw(name, object, &Caller());
              },
              {"name", "object"}, kIdempotent)
          .Method("introduce:",
                  [](const Root& root, std::uint64_t owner) {
                    root.directory->Introduce(owner, Caller());
                  },
                  {"owner"})
          .Method("emit:value:",
                  [](const Root& root, const std::string& topic, Value value) {
                    root.topics->Emit(topic, std::move(value), Caller());
                  },
                  {"topic", "value"})
          .Method(
              "subscribe:sink:resumed:",
              [](const Root& root, const std::string& pattern, const Ref& sink, bool resumed) {
                return root.topics->Subscribe(pattern, sink, resumed);
              },
              {"pattern", "sink", "resumed"}, kIdempotent);
}

}  // namespace

Broker::Broker(const std::vector<std::string>& addresses, NodeOptions options) {
  std::vector<io::Address> parsed;
  parsed.reserve(addresses.size());
  for (const std::string& address : addresses) parsed.push_back(io::Address::Parse(address));
  if (parsed.empty()) parsed.push_back(io::Address::Default());

  DefineRootClass();
  core_ = node::Core::Start(std::move(options));
  const Root root{std::make_shared<Directory>(core_->context()), std::make_shared<Topics>()};
  close_ = Handle([core = core_, root] {
    core->Close();
    root.directory->Clear();
  });
  core_->ActAs(New<Root>(root),
               [topics = root.topics](const session::Link& link) { topics->LinkEnded(link); });
  core_->Listen(parsed);
}

Broker::~Broker() = default;

std::vector<std::string> Broker::addresses() const { return core_->addresses(); }
NodeStats Broker::Stats() const { return core_->Stats(); }

}  // namespace objwire::broker
