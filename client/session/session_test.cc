// The connection state machine with no socket, thread or real clock. The test plays the peer with
// the generated protobuf classes, so it also holds the hand-written frames to wire.proto.
#include "objwire/client/session/session.h"

#include "objwire/proto/signature.h"
#include "objwire/tests/support/errors.h"
#include "objwire/tests/support/unplugged.h"

namespace objwire::session {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::Unplugged;
using wire::Frame;

class Sessions : public ::testing::Test {
 protected:
  Sessions() {
    context_->scheduler().Stop(0s);  // So that tasks run where they are posted.
    const Ref root = Define(::testing::UnitTest::GetInstance()->current_test_info()->name())
                         .Method("kept", [this] { return kept_; })
                         .Register()
                         .Send<Ref, "new">();
    session_ =
        std::make_shared<Unplugged>(context_, SessionOptions{.name = "the peer", .root = root});
    session_->Begin(now_);
  }
  ~Sessions() override {
    session_->End(Error(Code::kPeerLost, "the test is over"));
    context_->Abandon();
  }

  void Greet() {
    Frame frame;
    frame.mutable_hello()->set_version(proto::kVersion);
    Give(frame);
    ASSERT_TRUE(Output().at(0).has_hello());
  }

  // A byte at a time, as a socket might.
  void Give(const Frame& frame) {
    std::string pending;
    for (const char byte : frame.SerializeAsString()) {
      pending += byte;
      pending.erase(0, session_->Receive(pending, now_));
    }
  }

  std::vector<Frame> Output() {
    proto::Buffer bytes;
    session_->TakeOutput(bytes);
    std::vector<Frame> frames;
    for (std::string_view rest = bytes.view(); !rest.empty();) {
      const proto::FrameHeader header = proto::ReadHeader(rest, SIZE_MAX).value();
      frames.push_back(
          proto::Parse<Frame>(rest.substr(0, header.header_bytes + header.body_bytes)));
      rest.remove_prefix(header.header_bytes + header.body_bytes);
    }
    return frames;
  }

  void Advance(Clock::duration time) {
    for (const Clock::time_point until = now_ + time; now_ < until;)
      session_->OnTimer(now_ += 100ms);
  }

  void Bind(std::uint32_t number, const std::string& selector, const Signature& signature) {
    Frame frame;
    frame.mutable_bind()->set_number(number);
    frame.mutable_bind()->mutable_message()->set_selector(selector);
    *frame.mutable_bind()->mutable_message()->mutable_signature() = proto::ToWire(signature);
    Give(frame);
  }

  // Calls `kept` on the root, and returns the export that it answers with.
  std::uint64_t AskForKept() {
    Bind(0, "kept", internal::SignatureOf<Ref>());
    Frame frame;
    frame.mutable_call();
    Give(frame);
    return Output().at(0).answer().references(0) / 2;
  }

  void Release(std::uint64_t id, std::uint64_t count) {
    Frame frame;
    frame.mutable_release()->set_id(id);
    frame.mutable_release()->set_count(count);
    Give(frame);
  }

  const std::shared_ptr<calls::Context> context_ = std::make_shared<calls::Context>(NodeOptions{});
  Clock::time_point now_ = Clock::now();
  Ref kept_ = Class::Root().Send<Ref, "new">();
  std::shared_ptr<Unplugged> session_;
};

TEST_F(Sessions, PeerThatSendsNoHelloIsDropped) {
  Advance(4900ms);
  EXPECT_FALSE(session_->end);
  Advance(200ms);
  EXPECT_TRUE(testing::IsError(session_->end.value(), Code::kDeadline, "no hello came within 5 s"));
}

// The peer has called, through this node, an object whose owner has yet to answer.
class Relays : public Sessions {
 protected:
  Relays() {
    owner_->Begin(now_);
    frame_.mutable_hello()->set_version(proto::kVersion);
    owner_->Receive(frame_.SerializeAsString(), now_);
    context_->revoke = [this](const Ref& object, const calls::Peer* holder) {
      EXPECT_EQ(holder, session_.get());
      session_->Revoke(object);
    };
    kept_ = owner_->RootProxy();
    Greet();
    frame_.mutable_call()->set_target(AskForKept());
    frame_.mutable_call()->set_timeout_ms(60'000);
    Give(frame_);
  }

  void CallAgain() {
    frame_.mutable_call()->set_id(frame_.call().id() + 1);
    Give(frame_);
  }
  // The ids of the answers that the owner's end brings.
  std::vector<std::uint32_t> EndOwner() {
    owner_->End(Error(Code::kPeerLost, "the test is over"));
    std::vector<std::uint32_t> ids;
    for (const Frame& frame : Output()) {
      if (frame.has_answer()) ids.push_back(frame.answer().id());
    }
    return ids;
  }

  const std::shared_ptr<Unplugged> owner_ =
      std::make_shared<Unplugged>(context_, SessionOptions{.name = "the owner", .root = kept_});
  Frame frame_;
};

TEST_F(Relays, RefuseNoCallAheadOfAnEarlierOneWhenTheObjectGoes) {
  calls::RouteOf(kept_)->MarkGone();
  CallAgain();
  const std::vector<Frame> told = Output();
  EXPECT_EQ(told.size(), 1U);
  EXPECT_TRUE(told.at(0).has_gone());
  EXPECT_THAT(EndOwner(), ElementsAre(0, 1));
}

TEST_F(Relays, RefuseNoCallAheadOfAnEarlierOneAfterSayingGoodbyeToTheOwner) {
  owner_->SayGoodbye();
  CallAgain();
  EXPECT_TRUE(Output().empty());
  EXPECT_THAT(EndOwner(), ElementsAre(0, 1));
}

TEST_F(Relays, ThatAreClosingStillPassOnThePingWithWhichASenderAwaitsEarlierCalls) {
  session_->Refuse();
  CallAgain();
  EXPECT_EQ(Output().at(0).answer().error().code(), wire::Error::GONE);
  Bind(1, "objwire.ping", internal::SignatureOf<void>());
  frame_.mutable_call()->set_binding(1);
  CallAgain();
  EXPECT_TRUE(Output().empty());
  EXPECT_THAT(EndOwner(), ElementsAre(0, 2));
}

TEST_F(Sessions, HeartbeatsKeepItAliveAndSilenceEndsIt) {
  Greet();
  Frame heartbeat;
  heartbeat.mutable_heartbeat();
  for (int i = 0; i < 10; ++i) {
    Advance(8s);
    EXPECT_TRUE(Output().at(0).has_heartbeat());
    Give(heartbeat);
  }
  session_->OnTimer(now_ += 1h);  // This process was suspended, which is not the peer's fault.
  EXPECT_FALSE(session_->end);
  Advance(10s);
  EXPECT_TRUE(testing::IsError(session_->end.value(), Code::kPeerLost, "nothing came"));
}

TEST_F(Sessions, SelectorIsBoundOnceAndTheDeadlineTravelsAsTimeLeft) {
  Greet();
  const Ref root = session_->RootProxy();
  const CallScope scope({.timeout = 2s});
  std::array calls{root.SendAsync<int, "twice:">(1), root.SendAsync<int, "twice:">(2)};
  const std::vector<Frame> frames = Output();
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].bind().message().selector(), "twice:");
  EXPECT_EQ(frames[2].call().arguments(), "\x08\x02");
  EXPECT_LE(frames[2].call().timeout_ms(), 2020U);

  Frame answer;
  answer.mutable_answer()->set_id(frames[2].call().id());
  answer.mutable_answer()->set_result("\x08\x04");
  Give(answer);
  EXPECT_EQ(calls[1].Get(), 4);
  now_ = CallScope::Deadline();
  Advance(100ms);
  EXPECT_ERROR(kDeadline, "may have run", calls[0].Get());
  EXPECT_EQ(Output().at(0).cancel().id(), frames[1].call().id());
}

TEST_F(Sessions, ReleaseCrossingAResendKeepsTheExportAndIdsAreNotReused) {
  Greet();
  const std::uint64_t id = AskForKept();
  EXPECT_EQ(AskForKept(), id);
  Release(id, 1);
  EXPECT_EQ(session_->Stats().exports, 1U);
  Release(id, 1);
  EXPECT_EQ(session_->Stats().exports, 0U);
  const std::uint64_t next = AskForKept();
  EXPECT_NE(next, id);
  Release(next, 2);
  EXPECT_TRUE(testing::IsError(session_->end.value(), Code::kProtocolError, "released more"));
}

TEST_F(Sessions, AnswersPassBetweenThePartsOfALargeCall) {
  Greet();
  const Ref root = session_->RootProxy();
  Future<void> large = root.SendAsync<void, "take:">(Bytes(std::size_t{8} << 20));
  Future<void> later = root.SendAsync<void, "later">();
  EXPECT_TRUE(Output().at(0).part().first());
  EXPECT_NE(AskForKept(), 0U);

  std::vector<Frame> calls;
  std::size_t parts = 2;
  while (calls.size() < 2) {
    for (const Frame& frame : Output()) {
      parts += frame.has_part() ? 1 : 0;
      if (frame.has_call()) calls.push_back(frame);
    }
    session_->ContinueParts();
  }
  EXPECT_EQ(parts, 33U);
  EXPECT_EQ(calls[0].call().flags(), wire::IN_PARTS);
  EXPECT_EQ(calls[1].call().flags(), 0U);
}

TEST_F(Sessions, LargeCallThatIsCancelledOnItsWayStopsAndDidNotRun) {
  Greet();
  Future<void> large = session_->RootProxy().SendAsync<void, "take:">(Bytes(std::size_t{8} << 20));
  EXPECT_TRUE(Output().at(0).has_part());
  large.Cancel();
  EXPECT_FALSE(large.TryGet().error().may_have_run());
  session_->ContinueParts();
  const std::vector<Frame> rest = Output();
  ASSERT_EQ(rest.size(), 1U);
  EXPECT_TRUE(rest[0].part().first() && rest[0].part().data().empty());
  EXPECT_EQ(session_->Stats().unanswered_sent, 0U);
}

TEST_F(Sessions, CallsThatNeverLeftDidNotRun) {
  Future<void> call = session_->RootProxy().SendAsync<void, "early">();
  EXPECT_TRUE(Output().empty());
  session_->End(Error(Code::kPeerLost, "unplugged"));
  EXPECT_FALSE(call.TryGet().error().may_have_run());
}

}  // namespace
}  // namespace objwire::session
