// The numbers that stand for selectors and signatures on one connection: the method cache,
// extended across the wire. Neither class is thread-safe.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "objwire/client/calls/message.h"
#include "objwire/proto/buffer.h"

namespace objwire::session {

class SentBindings {
 public:
  // Writes a Bind frame to `out` if the peer has yet to see `message`.
  std::uint32_t NumberFor(const calls::WireMessage& message, proto::Buffer& out) {
    if (!recent_.empty()) [[likely]] {
      const Recent& recent = recent_[message.serial() % kRecent];
      if (recent.serial == message.serial()) [[likely]]
        return recent.number;
    }
    return Bind(message, out);
  }

 private:
  static constexpr std::size_t kRecent = 64;

  struct Recent {
    std::uint64_t serial = 0;
    std::uint32_t number = 0;
  };

  std::uint32_t Bind(const calls::WireMessage& message, proto::Buffer& out);

  std::vector<Recent> recent_;  // Empty on a connection that has sent no call.
  // By content, so that a relay binds a message once however many callers send it.
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::size_t bytes_ = 0;
};

// Both throw kProtocolError.
class ReceivedBindings {
 public:
  void Add(std::string_view bind_frame);
  const std::shared_ptr<const calls::WireMessage>& Find(std::uint64_t number) const;
  // Roughly; a signature takes far more room parsed than written. Thread-safe.
  std::size_t memory() const { return 16 * live_bytes_->load(std::memory_order_relaxed); }

 private:
  std::vector<std::shared_ptr<const calls::WireMessage>> messages_;
  std::size_t bytes_ = 0;
  // Counts too those that were cleared but are kept by unanswered calls.
  const std::shared_ptr<std::atomic<std::size_t>> live_bytes_ =
      std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace objwire::session
