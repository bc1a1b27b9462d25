// The parts that a session's lock guards, put together by the test, with no session.
#include "objwire/client/session/incoming_calls.h"
#include "objwire/client/session/outgoing_calls.h"
#include "objwire/client/session/preamble.h"
#include "objwire/tests/simulation/world/fake_connection.h"
#include "objwire/tests/simulation/world/scripted_peer.h"
#include "objwire/tests/support/errors.h"

namespace objwire::session {
namespace {

using calls::CallPtr;
using wire::Frame;

constexpr std::size_t kLarge = std::size_t{2} << 20;

struct FakeImporter final : simulation::FakeConnection<Importer> {
  using FakeConnection::FakeConnection;
  bool Start(Import& /*import*/, bool /*gone*/, CallPtr /*call*/,
             calls::WhenFull /*when_full*/) override {
    return false;
  }
  void OnProxyDestroyed(Import& import, const internal::Object* proxy) override {
    Followup followup;
    references->OnProxyDestroyed(import, proxy, followup);
  }

  ReferenceTable* references = nullptr;
};

struct NoTransport final : io::Transport {
  void Start(io::TransportReceiver& /*receiver*/, std::weak_ptr<void> /*owner*/) override {}
  Written Write(io::Pieces /*pieces*/) override { return {.full = true}; }
  std::size_t BytesUnderWay() const override { return 0; }
  void SetReading(bool /*reading*/) override {}
  void Close() override {}
};

class Tables : public ::testing::Test, protected simulation::LoneNode {
 protected:
  Tables() {
    connection_->references = &references_;
    target_.proxies = other_target_.proxies = 1;
    outgoing_.Open(followup_);
  }
  ~Tables() override {
    std::list<PartQueue::Item> in_parts = parts_.TakeAll();
    incoming_.End(in_parts, followup_);
    outgoing_.End("the test is over", in_parts, followup_);
    followup_.Run(*node, *connection_);
  }

  std::shared_ptr<FakeImporter> NewConnection() {
    return std::make_shared<FakeImporter>(node, std::string("the peer"));
  }
  template <SelectorLiteral Name = "call">
  CallPtr NewCall(std::size_t bytes, std::shared_ptr<calls::Connection> origin = nullptr) {
    CallPtr call = CallFrom<Name>(origin != nullptr ? std::move(origin) : origin_);
    call->arguments().bytes.Append(std::string(bytes, 'x'));
    return call;
  }
  void Send(Import& target, CallPtr call) {
    std::vector<Ref> none;
    outgoing_.Start(target, std::move(call), none, followup_);
  }
  std::vector<Frame> Written() {
    Frames taken;
    output_.MoveTo(taken);
    std::string bytes(taken.bytes.view());
    return simulation::TakeFrames(bytes);
  }

  const std::shared_ptr<FakeImporter> connection_ = NewConnection();
  const std::shared_ptr<FakeImporter> origin_ = NewConnection();
  const Ref object_ = Class::Root().Send<Ref, "new">();
  Import target_{.id = 1};
  Import other_target_{.id = 2};
  Output output_;
  NoTransport transport_;
  BlockSender blocks_{1, output_, transport_};
  PartQueue parts_{output_, blocks_};
  ReferenceTable references_{*connection_, output_, object_};
  OutgoingCalls outgoing_{*connection_, output_, references_, parts_};
  IncomingCalls incoming_{node->counters(), output_, references_, parts_};
  Followup followup_;
};

using OutgoingCallsTest = Tables;
using IncomingCallsTest = Tables;
using PartQueueTest = Tables;
using ReferenceTableTest = Tables;
using PreambleTest = Tables;

TEST_F(OutgoingCallsTest, CallsWaitWhileThePeerHasAsManyAsItTakes) {
  for (std::uint32_t call = 0; call <= proto::kMaxCallsInFlight; ++call) Send(target_, NewCall(0));
  EXPECT_EQ(outgoing_.unsent(), 1U);
  EXPECT_TRUE(target_.window_full());
  Written();
  EXPECT_TRUE(outgoing_.TakeAnswered(7, followup_));
  EXPECT_EQ(Written().at(0).call().id(), 7U);
  EXPECT_EQ(outgoing_.unsent(), 0U);
}

TEST_F(OutgoingCallsTest, BytesInFlightAndInTheBacklogAreBoundedButABarrierIsNeverRefused) {
  constexpr std::size_t kBytes = std::size_t{32} << 20;
  constexpr std::size_t kInFlight = proto::kMaxBytesInFlight / kBytes;
  constexpr std::size_t kWaiting = OutgoingCalls::kMostBacklogBytes / kBytes;
  for (std::size_t call = 0; call < kInFlight + kWaiting; ++call) Send(target_, NewCall(kBytes));
  EXPECT_EQ(parts_.calls(), kInFlight);
  EXPECT_EQ(outgoing_.backlog_bytes(), kWaiting * kBytes);

  Send(target_, NewCall(0));
  Send(target_, NewCall<"objwire.ping">(0));
  followup_.Run(*node, *connection_);
  ASSERT_EQ(origin_->errors.size(), 1U);
  EXPECT_TRUE(testing::IsError(origin_->errors[0], Code::kOverloaded, "too many calls waiting"));
  EXPECT_EQ(outgoing_.unanswered(), kInFlight + kWaiting + 1);
}

TEST_F(OutgoingCallsTest, EndFailsEveryCallAndLeavesNothingCharged) {
  Send(target_, NewCall(10));
  Send(target_, NewCall(kLarge));
  outgoing_.StopWriting();
  Send(target_, NewCall(10));
  std::list<PartQueue::Item> in_parts = parts_.TakeAll();
  outgoing_.End("it broke", in_parts, followup_);
  followup_.Run(*node, *connection_);
  EXPECT_EQ(outgoing_.held_bytes() + target_.bytes_in_flight + target_.calls_in_flight, 0U);
  ASSERT_EQ(origin_->errors.size(), 3U);
  for (std::size_t i = 0; i < 3; ++i) EXPECT_EQ(origin_->errors[i].may_have_run(), i == 0);
  EXPECT_ERROR(kProtocolError, "not made", outgoing_.TakeAnswered(0, followup_));
}

TEST_F(IncomingCallsTest, IdIsInUseAndChargedUntilItsAnswer) {
  const CallPtr call = NewCall(1000);
  incoming_.Add(3, *call);
  EXPECT_GT(incoming_.held_bytes(), 1000U);
  EXPECT_ERROR(kProtocolError, "in use", incoming_.Add(3, *NewCall(0)));
  std::vector<Ref> none;
  EXPECT_EQ(incoming_.Answer(3, "result", none), call);
  EXPECT_EQ(Written().at(0).answer().result(), "result");
  EXPECT_EQ(incoming_.held_bytes() + incoming_.unanswered(), 0U);
  EXPECT_FALSE(incoming_.Has(3, *call));
}

TEST_F(PartQueueTest, LargeCallHoldsBackOnlyTheCallsThatMustFollowIt) {
  const CallPtr same_origin = NewCall(0);
  const CallPtr other_origin = NewCall(0, connection_);
  const Import promise{.is_promise = true};
  Send(target_, NewCall(kLarge));
  EXPECT_TRUE(parts_.Blocks(*other_origin, target_));
  EXPECT_FALSE(parts_.Blocks(*same_origin, other_target_));

  node->membrane().BecomeBroker();
  EXPECT_TRUE(parts_.Blocks(*same_origin, target_));
  EXPECT_FALSE(parts_.Blocks(*other_origin, target_));
  EXPECT_TRUE(parts_.Blocks(*other_origin, promise));
  EXPECT_TRUE(parts_.Blocks(*NewCall<"objwire.ping">(0, connection_), target_));
  target_.has_one_order = true;
  EXPECT_TRUE(parts_.Blocks(*other_origin, target_));
}

TEST_F(ReferenceTableTest, ImportIsOneProxyAndGoesHomeAndIsReleasedAsOftenAsItCame) {
  std::vector<Ref> proxies;
  references_.ReadList("\x0a\x0a", proxies);
  EXPECT_EQ(proxies.at(0), proxies.at(1));
  proto::AnswerFrame frame;
  references_.WriteFrame(frame, std::array{proxies[0], object_});
  proxies.clear();
  const std::vector<Frame> frames = Written();
  EXPECT_THAT(frames.at(0).answer().references(), ::testing::ElementsAre(11, 2));
  EXPECT_EQ(frames.at(1).release().count(), 2U);
  EXPECT_EQ(references_.import_count(), 0U);
  EXPECT_ERROR(kProtocolError, "not given", references_.ReadList("\x09", proxies));
}

TEST_F(PreambleTest, CallTakesItsBindingAndNoCallerFromAClient) {
  Preamble preamble;
  const proto::CallFrame frame{.flags = wire::IN_PARTS, .caller = "token:forged"};
  EXPECT_ERROR(kProtocolError, "not bound", preamble.MakeCall(frame, *node, *origin_, {}));
  wire::Bind bind;
  bind.mutable_message()->ParseFromString(NewCall(0)->message().serialized());
  preamble.AddBinding(bind.SerializeAsString());
  const CallPtr call = preamble.MakeCall(frame, *node, *origin_, {});
  EXPECT_TRUE(call->oneway() && !call->deadline() && !call->relayed());
}

}  // namespace
}  // namespace objwire::session
