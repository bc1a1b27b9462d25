#include "objwire/broker/broker.h"

#include "objwire/broker/directory.h"
#include "objwire/broker/topics.h"
#include "objwire/client/node/core.h"

namespace objwire::broker {
namespace {

using std::string;

session::Link& Caller() { return static_cast<session::Link&>(*calls::Call::Current()->origin); }

// The root object; wire.proto describes its selectors. It is serial, which keeps topics in order.
struct Root {
  nodes::Binding Lookup(std::string_view name) const { return directory->Lookup(name, Caller()); }
  void Await(const string& name, Reply<void> reply, const std::stop_token& stop) const {
    directory->Await(name, std::move(reply), stop);
  }
  std::vector<string> Names() const { return directory->Names(); }
  void Publish(const string& name, const Ref& object, bool replica, std::uint64_t claim) const {
    directory->Publish(name, object, replica, claim, Caller());
  }
  void Withdraw(const string& name, const Ref& object) const {
    directory->Withdraw(name, object, &Caller());
  }
  void Introduce(std::uint64_t owner) const { directory->Introduce(owner, Caller()); }
  void Emit(const string& topic, Value value) const {
    topics->Emit(topic, std::move(value), Caller());
  }
  Ref Subscribe(const string& pattern, const Ref& sink, bool resumed) const {
    return topics->Subscribe(pattern, sink, resumed);
  }

  std::shared_ptr<Directory> directory;
  std::shared_ptr<Topics> topics;
};

void DefineRootClass() {
  [[maybe_unused]] static const Class cls =
      Define<Root>("objwire.Broker")
          .Method("lookup:", &Root::Lookup, {}, kIdempotent)
          .Method("await:", &Root::Await, {}, kIdempotent)
          .Method("names", &Root::Names, {}, kIdempotent)
          .Method("publish:object:replica:claim:", &Root::Publish, {}, kIdempotent)
          .Method("withdraw:object:", &Root::Withdraw, {}, kIdempotent)
          .Method("introduce:", &Root::Introduce)
          .Method("emit:value:", &Root::Emit)
          .Method("subscribe:sink:resumed:", &Root::Subscribe, {}, kIdempotent);
}

}  // namespace

Broker::Broker(const std::vector<std::string>& addresses, NodeOptions options) {
  std::vector<io::Address> parsed;
  parsed.reserve(addresses.size());
  for (const std::string& address : addresses) parsed.push_back(io::Address::Parse(address));
  if (parsed.empty()) parsed.push_back(io::Address::Default());

  DefineRootClass();
  core_ = nodes::Core::Start(std::move(options));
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
