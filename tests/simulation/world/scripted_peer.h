// A session in a World, whose peer is the test.
#pragma once

#include <optional>

#include "objwire/client/session/session.h"
#include "objwire/tests/simulation/world/memory_network.h"

namespace objwire::simulation {

// With the generated classes, so that a test also holds the hand-written frames to wire.proto.
inline std::vector<wire::Frame> TakeFrames(std::string& bytes) {
  std::vector<wire::Frame> frames;
  std::string_view rest = bytes;
  while (const auto header = proto::ReadHeader(rest, SIZE_MAX)) {
    const std::size_t size = header->header_bytes + header->body_bytes;
    if (size > rest.size()) break;
    frames.push_back(proto::Parse<wire::Frame>(rest.substr(0, size)));
    rest.remove_prefix(size);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return frames;
}

class ScriptedPeer {
 public:
  // The session takes the peer for a client with every right.
  ScriptedPeer(World& world, calls::NodeContext& node, Ref root) : world_(world) {
    const auto admit = [&node](session::Session& /*session*/, const wire::Hello& /*hello*/) {
      return session::Login{calls::PeerRole::kClient, access::Rights::OfBroker(),
                            node.accounts().Of("the peer")};
    };
    const auto ended = [this, &node](session::Session& ending, const Error& reason) {
      end = reason;
      node.connections().Remove(ending);
    };
    session = std::make_shared<session::Session>(
        node.shared_from_this(), node.scheduler(),
        std::make_unique<MemoryTransport>(world, static_cast<SimulatedScheduler&>(node.scheduler()),
                                          to_session_, from_session),
        session::SessionOptions{
            .name = "the peer", .root = std::move(root), .admit = admit, .ended = ended});
    node.connections().Add(session);
    session->Run();
    world_.Settle();
  }
  ~ScriptedPeer() { HangUp(); }

  // Each of these lets the session do all that follows from it.
  void Send(const wire::Frame& frame) {
    Queue(frame);
    world_.Settle();
  }
  void Greet() {
    wire::Frame frame;
    frame.mutable_hello()->set_version(proto::kVersion);
    frame.mutable_hello()->set_takes_blocks(true);
    Send(frame);
  }
  void HangUp() {
    to_session_->closed = true;
    world_.Settle();
  }
  // This does not.
  void Queue(const wire::Frame& frame) { frame.AppendToString(&to_session_->bytes); }
  std::size_t unread_by_session() const { return to_session_->size(); }

  // The whole frames that the session has written.
  std::vector<wire::Frame> Read() {
    world_.Settle();
    received_ += std::exchange(from_session->bytes, {});
    return TakeFrames(received_);
  }

  const std::shared_ptr<Pipe> from_session = std::make_shared<Pipe>(std::size_t{64} << 10);
  std::shared_ptr<session::Session> session;
  std::optional<Error> end;

 private:
  World& world_;
  const std::shared_ptr<Pipe> to_session_ = std::make_shared<Pipe>();
  std::string received_;
};

}  // namespace objwire::simulation
