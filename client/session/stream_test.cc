// The parts of a session that deal in bytes and time, and know nothing of calls.
#include <random>

#include "objwire/client/session/budget.h"
#include "objwire/client/session/flood_meter.h"
#include "objwire/client/session/frame_reader.h"
#include "objwire/client/session/liveness.h"
#include "objwire/client/session/writer.h"
#include "objwire/tests/simulation/world/world.h"
#include "objwire/tests/support/errors.h"

namespace objwire::session {
namespace {

using namespace std::chrono_literals;

TEST(Budget, ChargeCountsWhileItLivesAndMayNotOutliveItsTally) {
  Tally tally;
  {
    Charge first(tally, 10);
    const Charge moved = std::move(first);
    Charge replaced(tally, 100);
    replaced = Charge(tally, 1);
    EXPECT_EQ(tally.bytes(), 11U);
  }
  EXPECT_EQ(tally.bytes(), 0U);
  const auto outlive = [] {
    auto brief = std::make_unique<Tally>();
    const Charge left(*brief, 5);
    brief.reset();
  };
  EXPECT_DEATH(outlive(), "5 bytes still charged");
}

TEST(Budget, AccountIsOverdrawnOnlyByGrowthAndGetsEverythingBack) {
  const auto account = std::make_shared<access::Account>("peer", PeerLimits{.bytes = 100});
  {
    Budget budget;
    budget.SetAccount(account);
    EXPECT_TRUE(budget.Set(100));
    EXPECT_FALSE(budget.Set(200));
    EXPECT_TRUE(budget.Set(150));
    EXPECT_EQ(account->bytes(), 150U);
  }
  EXPECT_EQ(account->bytes(), 0U);
}

TEST(Liveness, FollowsTheLessPatientSideAndDoesNotBlameThePeerForASuspension) {
  Clock::time_point now;
  Liveness liveness;
  liveness.Open(now, 8s, 4s);
  EXPECT_EQ(liveness.next_check(), now + 1s);
  EXPECT_FALSE(liveness.Check(now + 999ms).value());
  EXPECT_TRUE(liveness.Check(now += 1h).value());
  for (int period = 2; period < 8; ++period) EXPECT_TRUE(liveness.Check(now += 1s).value());
  EXPECT_ERROR(kPeerLost, "for 8 s", liveness.Check(now += 1s).value());
}

TEST(FloodMeter, PauseGrowsWithOthersCallsUpToALimit) {
  std::atomic<std::uint64_t> orderly = 0;
  FloodMeter meter;
  const auto flood_beside = [&](std::uint64_t others) {
    orderly += others;
    for (std::uint32_t call = 0; call < FloodMeter::kCallsPerPause; ++call)
      meter.NoteCall(FloodMeter::kMostOrderly + 1);
    return meter.TakePause(orderly);
  };
  for (int call = 0; call < 1000; ++call) meter.NoteCall(FloodMeter::kMostOrderly);
  EXPECT_EQ(meter.TakePause(orderly), 0s);
  EXPECT_EQ(flood_beside(0), 0s);
  EXPECT_EQ(flood_beside(3), 3 * FloodMeter::kPausePerOrderlyCall);
  EXPECT_TRUE(meter.throttled());
  EXPECT_EQ(flood_beside(1'000'000), FloodMeter::kLongestPause);
  EXPECT_EQ(flood_beside(0), 0s);
  EXPECT_FALSE(meter.throttled());
}

TEST(FrameReader, GivesTheSameFramesHoweverTheStreamIsCut) {
  std::mt19937 random(1);
  std::vector<std::string> sent(200);
  proto::Buffer stream;
  for (std::string& data : sent) {
    data.assign(1 + random() % (random() % 8 == 0 ? 100'000 : 200), static_cast<char>(random()));
    WriteHead(proto::PartFrame{.data = data}, stream);
    stream.Append(data);
  }
  FrameReader reader;
  reader.set_limit(200'000);
  std::vector<char> shared(io::Transport::kSmallestRead);
  std::vector<std::string> received;
  for (std::string_view rest = stream.view(); !rest.empty();) {
    const std::span<char> space = reader.SpaceToRead(shared);
    const std::size_t size =
        rest.copy(space.data(), 1 + random() % (random() % 2 == 0 ? 3 : space.size()));
    rest.remove_prefix(size);
    reader.Consume(
        {space.data(), size},
        [&](proto::FrameKind /*kind*/, std::string_view body) {
          received.emplace_back(proto::ReadPart(body).data);
          return true;
        },
        [&](const proto::PartFrame& /*part*/, std::size_t bytes) {
          return std::span(received.emplace_back(bytes, '?'));
        });
  }
  EXPECT_TRUE(received == sent);
}

TEST(FrameReader, LengthThatIsOnlyClaimedTakesNoMemory) {
  FrameReader reader;
  reader.set_limit(std::size_t{1} << 30);
  reader.Consume(
      "\x22\xff\xff\xff\x7f", [](proto::FrameKind, std::string_view) { return true; },
      [](const proto::PartFrame&, std::size_t) { return std::span<char>(); });
  EXPECT_LE(reader.SpaceToRead({}).size(), io::Transport::kSmallestRead);
}

class Writers : public ::testing::Test, protected Writer::Source, protected io::Transport {
 protected:
  Writers() { scheduler_->Start(); }

  bool TakeOutput(Frames& empty) override {
    output_.MoveTo(empty);
    return false;
  }
  void ContinueParts() override {}
  std::shared_ptr<void> KeepAlive() override { return scheduler_; }

  void Start(io::TransportReceiver& /*receiver*/, std::weak_ptr<void> /*owner*/) override {}
  Written Write(io::Pieces pieces) override {
    std::string all;
    for (const std::string_view piece : pieces) all += piece;
    const std::size_t taken = std::min(all.size(), space_);
    space_ -= taken;
    if (taken != 0) writes_.push_back(all.substr(0, taken));
    if (taken < all.size() && on_full_) std::exchange(on_full_, nullptr)();
    return {taken, taken < all.size()};
  }
  std::size_t BytesUnderWay() const override { return 0; }
  void SetReading(bool /*reading*/) override {}
  void Close() override {}

  void Add(std::string_view bytes, Urgency urgency) {
    output_.frames().Append(bytes);
    writer_.Request(urgency, output_.size());
  }

  simulation::World world_{1};
  const std::shared_ptr<io::Scheduler> scheduler_ = world_.MakeScheduler(1);
  Writer writer_{*this, *scheduler_, *this};
  Output output_;
  std::size_t space_ = SIZE_MAX;
  std::vector<std::string> writes_;
  std::function<void()> on_full_;
};

TEST_F(Writers, FirstFewOfABurstLeaveAtOnceAndTheRestShareAWrite) {
  for (const char* bytes : {"a", "b", "c", "d", "e", "f"}) Add(bytes, Urgency::kSoon);
  EXPECT_THAT(writes_, ::testing::ElementsAre("a", "b", "c", "d"));
  world_.Settle();
  EXPECT_THAT(writes_, ::testing::ElementsAre("a", "b", "c", "d", "ef"));
}

TEST_F(Writers, SpaceThatComesBeforeTheFullWriteHasReturnedIsNotMissed) {
  space_ = 2;
  on_full_ = [this] {
    space_ = SIZE_MAX;
    writer_.OnWritable();
  };
  Add("frame", Urgency::kNow);
  EXPECT_THAT(writes_, ::testing::ElementsAre("fr", "ame"));
  EXPECT_FALSE(writer_.blocked());
}

TEST_F(Writers, PartsLeaveFromWhereTheyLieHoweverLittleEachWriteTakes) {
  std::mt19937 random(1);
  proto::Buffer expected;
  proto::BlockPtr block;
  for (int n = 0; n < 100; ++n) {
    block = proto::Block::Copy(std::string(1 + random() % 50'000, static_cast<char>(n)));
    output_.WritePart({.data = block->view()}, block);
    WriteHead(proto::PartFrame{.data = block->view()}, expected);
    expected.Append(block->view());
    if (random() % 2 == 0) continue;
    output_.frames().Append("between");
    expected.Append("between");
  }
  do {
    space_ = random() % (random() % 2 == 0 ? 10 : 300'000);
    writer_.OnWritable();
  } while (writer_.blocked());
  std::string all;
  for (const std::string& write : writes_) all += write;
  EXPECT_TRUE(all == expected.view());
  EXPECT_TRUE(block->writable()) << "the writer still holds it";
}

}  // namespace
}  // namespace objwire::session
