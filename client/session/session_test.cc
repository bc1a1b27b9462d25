// A whole session, on an in-memory transport and a fake clock. The test plays the peer.
#include "objwire/client/session/session.h"

#include "objwire/client/calls/builtins.h"
#include "objwire/proto/signature.h"
#include "objwire/tests/simulation/world/fake_connection.h"
#include "objwire/tests/simulation/world/scripted_peer.h"
#include "objwire/tests/support/errors.h"

namespace objwire::session {
namespace {

using namespace std::chrono_literals;
using simulation::ScriptedPeer;
using ::testing::ElementsAre;
using wire::Frame;

Frame Binding(std::uint32_t number, const std::string& selector, const Signature& signature) {
  Frame frame;
  frame.mutable_bind()->set_number(number);
  frame.mutable_bind()->mutable_message()->set_selector(selector);
  *frame.mutable_bind()->mutable_message()->mutable_signature() = proto::ToWire(signature);
  return frame;
}

Frame CallTo(std::uint64_t target, std::uint32_t binding, std::uint32_t id) {
  Frame frame;
  frame.mutable_call()->set_id(id);
  frame.mutable_call()->set_target(target);
  frame.mutable_call()->set_binding(binding);
  frame.mutable_call()->set_timeout_ms(60'000);
  return frame;
}

class Sessions : public ::testing::Test, protected simulation::LoneNode {
 protected:
  enum Bound : std::uint8_t { kKept, kPing, kLater, kMegabyte };

  ~Sessions() override {
    peer_.HangUp();
    owed_.clear();
  }

  Ref MakeRoot() {
    calls::InstallBuiltins();
    return Define(::testing::UnitTest::GetInstance()->current_test_info()->name())
        .Method("kept", [this] { return kept_; })
        .Method("later", [this](Reply<void> reply) { owed_.push_back(std::move(reply)); })
        .Method("megabyte", [] { return Bytes(1'000'000); })
        .Register()
        .Send<Ref, "new">();
  }

  static void Greet(ScriptedPeer& peer) {
    peer.Greet();
    ASSERT_TRUE(peer.Read().at(0).has_hello());
    peer.Send(Binding(kKept, "kept", internal::SignatureOf<Ref>()));
    peer.Send(Binding(kPing, "objwire.ping", internal::SignatureOf<void>()));
    peer.Send(Binding(kLater, "later", internal::SignatureOf<void>()));
    peer.Send(Binding(kMegabyte, "megabyte", internal::SignatureOf<Bytes>()));
  }

  // Calls `kept` on the root, and returns the export that it answers with.
  std::uint64_t AskForKept() {
    peer_.Send(CallTo(0, kKept, 0));
    return peer_.Read().at(0).answer().references(0) / 2;
  }

  void Release(std::uint64_t id, std::uint64_t count) {
    Frame frame;
    frame.mutable_release()->set_id(id);
    frame.mutable_release()->set_count(count);
    peer_.Send(frame);
  }

  // Until `count` frames that are no parts have come.
  std::vector<Frame> ReadPastParts(std::size_t count, std::size_t& parts) {
    std::vector<Frame> others;
    while (others.size() < count) {
      for (const Frame& frame : peer_.Read())
        frame.has_part() ? void(++parts) : others.push_back(frame);
    }
    return others;
  }

  Ref kept_ = Class::Root().Send<Ref, "new">();
  std::vector<Reply<void>> owed_;
  const Ref root_ = MakeRoot();
  ScriptedPeer peer_{world, *node, root_};
  Session& session_ = *peer_.session;
};

TEST_F(Sessions, PeerThatSendsNoHelloIsDropped) {
  world.Advance(4900ms);
  EXPECT_FALSE(peer_.end);
  world.Advance(200ms);
  EXPECT_TRUE(testing::IsError(peer_.end.value(), Code::kDeadline, "no hello came within 5 s"));
}

// The peer has called, through this node, an object whose owner has yet to answer.
class Relays : public Sessions {
 protected:
  Relays() {
    owner_.Greet();
    kept_ = owner_.session->RootProxy();
    Greet(peer_);
    target_ = AskForKept();
    peer_.Send(CallTo(target_, kKept, 0));
  }

  std::vector<std::uint32_t> Answered() {
    std::vector<std::uint32_t> ids;
    for (const Frame& frame : peer_.Read()) {
      if (frame.has_answer()) ids.push_back(frame.answer().id());
    }
    return ids;
  }

  // A later call is refused at once, but a barrier is answered only after the first call.
  void ExpectThatOnlyTheBarrierWaits() {
    peer_.Send(CallTo(target_, kKept, 1));
    peer_.Send(CallTo(target_, kPing, 2));
    EXPECT_THAT(Answered(), ElementsAre(1));
    owner_.HangUp();
    EXPECT_THAT(Answered(), ElementsAre(0, 2));
  }

  ScriptedPeer owner_{world, *node, root_};
  std::uint64_t target_ = 0;
};

TEST_F(Relays, PassABarrierOnThoughTheObjectHasGone) {
  calls::RouteOf(kept_)->MarkGone();
  EXPECT_TRUE(peer_.Read().at(0).has_gone());
  ExpectThatOnlyTheBarrierWaits();
}

TEST_F(Relays, HoldABarrierAfterSayingGoodbyeToTheOwner) {
  owner_.session->SayGoodbye();
  ExpectThatOnlyTheBarrierWaits();
}

TEST_F(Relays, PassABarrierOnThoughTheyAreClosing) {
  session_.RefuseNewCalls();
  ExpectThatOnlyTheBarrierWaits();
}

TEST_F(Relays, FailABarrierLastThoughItsIdIsLower) {
  peer_.Send(CallTo(target_, kKept, 1));
  Frame answer;
  answer.mutable_answer()->set_id(0);
  owner_.Send(answer);
  peer_.Send(CallTo(target_, kPing, 2));  // It gets the id at the owner that has just come free.
  owner_.HangUp();
  EXPECT_THAT(Answered(), ElementsAre(0, 1, 2));
}

TEST_F(Sessions, HeartbeatsKeepItAliveAndSilenceEndsIt) {
  Greet(peer_);
  Frame heartbeat;
  heartbeat.mutable_heartbeat();
  for (int i = 0; i < 10; ++i) {
    world.Advance(8s);
    EXPECT_TRUE(peer_.Read().at(0).has_heartbeat());
    peer_.Send(heartbeat);
  }
  EXPECT_FALSE(peer_.end);
  world.Advance(13s);
  EXPECT_TRUE(testing::IsError(peer_.end.value(), Code::kPeerLost, "nothing came"));
}

TEST_F(Sessions, SelectorIsBoundOnceAndTheDeadlineTravelsAsTimeLeft) {
  Greet(peer_);
  const Ref root = session_.RootProxy();
  const CallScope scope({.timeout = 2s});
  std::array calls{root.SendAsync<int, "twice:">(1), root.SendAsync<int, "twice:">(2)};
  const std::vector<Frame> frames = peer_.Read();
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].bind().message().selector(), "twice:");
  EXPECT_EQ(frames[2].call().arguments(), "\x08\x02");
  EXPECT_EQ(frames[2].call().timeout_ms(), 2000U);

  Frame answer;
  answer.mutable_answer()->set_id(frames[2].call().id());
  answer.mutable_answer()->set_result("\x08\x04");
  peer_.Send(answer);
  EXPECT_EQ(calls[1].Get(), 4);
  EXPECT_ERROR(kDeadline, "may have run", calls[0].Get());
  EXPECT_EQ(io::Now(), CallScope::Deadline());
  EXPECT_EQ(peer_.Read().at(0).cancel().id(), frames[1].call().id());
}

TEST_F(Sessions, ReleaseCrossingAResendKeepsTheExportAndIdsAreNotReused) {
  Greet(peer_);
  const std::uint64_t id = AskForKept();
  EXPECT_EQ(AskForKept(), id);
  Release(id, 1);
  EXPECT_EQ(session_.Stats().exports, 1U);
  Release(id, 1);
  EXPECT_EQ(session_.Stats().exports, 0U);
  const std::uint64_t next = AskForKept();
  EXPECT_NE(next, id);
  Release(next, 2);
  EXPECT_TRUE(testing::IsError(peer_.end.value(), Code::kProtocolError, "released more"));
}

TEST_F(Sessions, AnswersPassBetweenThePartsOfALargeCallButLaterCallsDoNot) {
  Greet(peer_);
  const Ref root = session_.RootProxy();
  Future<void> large = root.SendAsync<void, "take:">(Bytes(std::size_t{8} << 20));
  Future<void> later = root.SendAsync<void, "later">();
  peer_.Send(CallTo(0, kKept, 0));
  std::size_t parts = 0;
  EXPECT_TRUE(ReadPastParts(1, parts).at(0).has_answer());
  EXPECT_LT(parts, 3U);

  const std::vector<Frame> rest = ReadPastParts(4, parts);
  EXPECT_EQ(parts, 33U);
  EXPECT_EQ(rest.at(1).call().flags(), wire::IN_PARTS);
  EXPECT_EQ(rest.at(2).bind().message().selector(), "later");
}

TEST_F(Sessions, LargeCallThatIsCancelledOnItsWayStopsAndDidNotRun) {
  Greet(peer_);
  Future<void> large = session_.RootProxy().SendAsync<void, "take:">(Bytes(std::size_t{8} << 20));
  world.Settle();
  large.Cancel();
  EXPECT_FALSE(large.TryGet().error().may_have_run());
  std::vector<Frame> frames;
  while (session_.Stats().unanswered_sent != 0 || !session_.Stats().flushed)
    frames.append_range(peer_.Read());
  frames.append_range(peer_.Read());
  EXPECT_LE(frames.size(), 4U);
  EXPECT_TRUE(frames.back().part().first() && frames.back().part().data().empty());
}

TEST_F(Sessions, CallsThatNeverLeftDidNotRun) {
  Future<void> call = session_.RootProxy().SendAsync<void, "early">();
  EXPECT_TRUE(peer_.Read().empty());
  peer_.HangUp();
  EXPECT_FALSE(call.TryGet().error().may_have_run());
}

TEST_F(Sessions, FlooderIsPausedOnlyWhileAnotherPeerIsCalling) {
  ScriptedPeer orderly(world, *node, root_);
  Greet(orderly);
  Greet(peer_);
  std::uint32_t id = 0;
  const auto flood = [&] {
    for (int i = 0; i < 20'000; ++i) peer_.Queue(CallTo(0, kLater, id++));
    world.Settle();
  };
  flood();
  EXPECT_EQ(peer_.unread_by_session(), 0U);

  orderly.Send(CallTo(0, kPing, 0));
  flood();
  peer_.Send(CallTo(0, kLater, id++));
  EXPECT_GT(peer_.unread_by_session(), 0U);
  world.Advance(FloodMeter::kPausePerOrderlyCall);
  EXPECT_EQ(peer_.unread_by_session(), 0U);
}

TEST_F(Sessions, CallsPastTheLimitOnBytesInFlightAreRefused) {
  Greet(peer_);
  for (std::uint32_t id = 0; id < 5; ++id) {
    Frame frame = CallTo(0, kLater, id);
    // One field that the method does not know.
    frame.mutable_call()->set_arguments("\x7a\x80\x80\x80\x10" + std::string(32 << 20, 'x'));
    peer_.Send(frame);
  }
  EXPECT_EQ(owed_.size(), 4U);
  EXPECT_EQ(peer_.Read().at(0).answer().error().code(), wire::Error::OVERLOADED);
  owed_.pop_back();
  peer_.Send(CallTo(0, kLater, 4));
  EXPECT_EQ(owed_.size(), 4U);
}

TEST_F(Sessions, PeerThatReadsNothingGetsErrorsForResultsAndIsThenCutOff) {
  Greet(peer_);
  for (std::uint32_t id = 0; id < 300; ++id) peer_.Send(CallTo(0, kMegabyte, id));
  EXPECT_NEAR(session_.Stats().queued_bytes, IncomingCalls::kMostUnreadBytes, 1 << 20);
  EXPECT_GT(node->counters().errors.at(static_cast<std::size_t>(Code::kOverloaded)), 25U);
  EXPECT_GT(session_.account()->bytes(), IncomingCalls::kMostUnreadBytes);

  // Errors are all that it can add now, and they too have a limit.
  const Error long_error = Error::Raised(std::string(20'000, 'x'));
  for (std::uint32_t id = 300;
       session_.Stats().queued_bytes <= 2 * IncomingCalls::kMostUnreadBytes;) {
    peer_.Send(CallTo(0, kLater, id));
    owed_.back().Fail(long_error);
    owed_.clear();
  }
  const std::shared_ptr<access::Account> account = session_.account();
  world.Advance(3s);
  EXPECT_TRUE(testing::IsError(peer_.end.value(), Code::kOverloaded, "512 MiB unread"));
  EXPECT_EQ(account->bytes(), 0U);
}

TEST_F(Sessions, OnewayCallsStayChargedAfterTheEndUntilTheyHaveRun) {
  Greet(peer_);
  Frame frame = CallTo(0, kLater, 0);
  frame.mutable_call()->set_timeout_ms(0);
  peer_.Send(frame);
  const std::shared_ptr<access::Account> account = session_.account();
  peer_.HangUp();
  EXPECT_GT(account->bytes(), 0U);
  owed_.at(0).Send();
  EXPECT_EQ(account->bytes(), 0U);
}

}  // namespace
}  // namespace objwire::session
