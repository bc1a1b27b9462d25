// The test plays both sockets and both sessions, so it decides which bytes are read together.
#include "objwire/client/io/ring_transport.h"

#include <gmock/gmock.h>

#include "objwire/proto/frame.h"
#include "objwire/tests/simulation/world/world.h"

namespace objwire::io {
namespace {

struct ScriptedSocket final : Transport {
  void Start(TransportReceiver& given, std::weak_ptr<void> /*owner*/) override {
    receiver = &given;
  }
  Written Write(Pieces pieces) override {
    const std::string_view head = pieces.empty() ? "" : pieces[0];
    const std::size_t taken = std::min(head.size(), space);
    space -= taken;
    written += head.substr(0, taken);
    return {taken, taken < head.size()};
  }
  std::size_t BytesUnderWay() const override { return written.size(); }
  void SetReading(bool /*reading*/) override {}
  void Close() override {}
  bool SendDescriptor(Descriptor descriptor, IfRefused /*if_refused*/) override {
    other->arrived = std::move(descriptor);
    return true;
  }
  Descriptor TakeDescriptor() override { return std::move(arrived); }

  TransportReceiver* receiver = nullptr;
  ScriptedSocket* other = nullptr;
  std::size_t space = SIZE_MAX;
  std::string written;
  Descriptor arrived;
};

std::string FrameOf(proto::FrameKind kind) {
  proto::Buffer frame;
  proto::Write(kind, wire::Heartbeat(), frame);
  return std::string(frame.view());
}

// It writes `unwritten` whenever it may, as a session's writer does.
struct End final : TransportReceiver {
  End(Scheduler& scheduler, RingTransport::Side side)
      : transport(scheduler, std::unique_ptr<Transport>(socket), side) {
    transport.Start(*this, {});
    transport.AllowSharedMemory();
  }
  ~End() { transport.Close(); }

  std::span<char> SpaceToRead() override { return buffer; }
  bool OnInput(std::string_view bytes) override {
    if (transport.reads_memory()) {
      from_ring += bytes.size();
    } else if (bytes.starts_with(FrameOf(wire::Frame::kOfferMemory))) {
      transport.OnOfferMemory();
    } else if (bytes.starts_with(FrameOf(wire::Frame::kUseMemory))) {
      transport.OnUseMemory();
    }
    return true;
  }
  void OnWritable() override {
    const std::string_view piece = unwritten;
    unwritten.erase(0, transport.Write({&piece, piece.empty() ? 0U : 1U}).bytes);
  }
  void OnEndOfInput(const Error& /*reason*/) override {}

  // All at once.
  void ReadSocket() { socket->receiver->OnInput(std::exchange(socket->other->written, {})); }

  ScriptedSocket* const socket = new ScriptedSocket;
  RingTransport transport;
  std::vector<char> buffer = std::vector<char>(Rings::kRingBytes);
  std::string unwritten;
  std::size_t from_ring = 0;
};

class RingTransports : public ::testing::Test {
 protected:
  RingTransports() {
    offering_.socket->other = accepting_.socket;
    accepting_.socket->other = offering_.socket;
    scheduler_->Start();
  }

  void MakeBusy() {
    for (int read = 0; read < 16; ++read)
      offering_.socket->receiver->OnInput(std::string(1024, 'x'));
  }

  simulation::World world_{1};
  const std::shared_ptr<Scheduler> scheduler_ = world_.MakeScheduler(1);
  End offering_{*scheduler_, RingTransport::Side::kOffers};
  End accepting_{*scheduler_, RingTransport::Side::kAccepts};
};

TEST_F(RingTransports, WakeUpThatIsReadTogetherWithUseMemoryStillCounts) {
  MakeBusy();
  accepting_.ReadSocket();
  accepting_.unwritten.assign(Rings::kRingBytes + 1000, 'x');
  accepting_.OnWritable();
  ASSERT_FALSE(accepting_.unwritten.empty());

  offering_.ReadSocket();
  world_.Settle();
  ASSERT_GT(offering_.from_ring, 0U);
  ASSERT_GT(offering_.socket->written.size(), FrameOf(wire::Frame::kUseMemory).size());
  accepting_.ReadSocket();
  EXPECT_TRUE(accepting_.unwritten.empty());
}

TEST_F(RingTransports, OwnFramesWaitForTheEndOfTheSessions) {
  offering_.socket->space = 3;
  offering_.unwritten = "a frame";
  offering_.OnWritable();
  MakeBusy();
  EXPECT_EQ(offering_.socket->written, "a f");
  offering_.socket->space = SIZE_MAX;
  offering_.OnWritable();
  EXPECT_EQ(offering_.socket->written, "a frame" + FrameOf(wire::Frame::kOfferMemory));
}

TEST_F(RingTransports, MemoryIsNeitherOfferedNorUsedOutOfTurn) {
  EXPECT_THROW(offering_.transport.OnOfferMemory(), Error);
  EXPECT_THROW(accepting_.transport.OnUseMemory(), Error);
}

}  // namespace
}  // namespace objwire::io
