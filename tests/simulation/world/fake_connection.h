// For unit tests of the parts of a node: a node with nothing in it, and a connection to nowhere.
#pragma once

#include "objwire/client/calls/route.h"
#include "objwire/tests/simulation/world/world.h"

namespace objwire::simulation {

struct LoneNode {
  explicit LoneNode(NodeOptions options = {})
      : node(std::make_shared<calls::NodeContext>(std::move(options))) {
    node->scheduler().Start();
  }
  ~LoneNode() {
    world.Settle();
    node->Abandon();
    node->scheduler().Stop({});
  }

  // A call with no arguments and no result, as if `origin` had sent it.
  template <SelectorLiteral Name>
  calls::CallPtr CallFrom(std::shared_ptr<calls::Connection> origin,
                          calls::CallMode mode = calls::CallMode::kAsync) {
    const auto& own = calls::WireMessage::Of(*KeyOf(internal::SiteFor<void, Name>()));
    return calls::Call::FromPeer(*node, calls::WireMessage::FromPeer(own.serialized()),
                                 std::move(origin), 0, {.mode = mode}, {});
  }

  World world{1};
  const std::shared_ptr<calls::NodeContext> node;
};

// It notes the errors that it is given to pass on, and does nothing else.
template <class Base = calls::Connection>
class FakeConnection : public Base {
 public:
  template <class... Args>
  explicit FakeConnection(Args... arguments) : Base(std::move(arguments)...) {}
  virtual ~FakeConnection() = default;
  using Base::SetPeer;

  void Answer(std::uint32_t /*id*/, calls::Call& /*call*/, std::string_view /*result*/,
              std::span<const Ref> /*references*/, const Error* error) override {
    if (error != nullptr) errors.push_back(*error);
  }
  void ReportWaiting(std::uint32_t /*id*/, const calls::Call& /*call*/,
                     const std::string& /*reason*/) override {}
  void ReportTiming(std::uint32_t /*id*/, const calls::Call& /*call*/,
                    wire::Timing /*timing*/) override {}
  void Cancel(std::uint32_t /*id*/, const calls::Call& /*call*/) override {}
  std::shared_ptr<access::Account> account() const override { return nullptr; }
  Ref RootProxy() override { return nullptr; }
  std::vector<Ref> Exports() const override { return {}; }
  void Revoke(const Ref& /*object*/) override {}
  std::size_t Recharge() override { return 0; }
  void Cut(const Error& /*reason*/) override {}
  bool usable() const override { return true; }

  std::vector<Error> errors;
};

}  // namespace objwire::simulation
