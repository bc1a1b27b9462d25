// The frames that a session has yet to give to its Writer.
#pragma once

#include "objwire/proto/frame.h"

namespace objwire::session {

// From the least urgent to the most.
enum class Urgency : std::uint8_t {
  kWhenever,  // Not worth a write of its own while others are likely.
  kAwaited,   // As kSoon, but its sender is likely to wait for the answer, which also writes it.
  kSoon,      // It may share a write with what follows.
  kNow,       // A thread is about to wait for the answer.
};

// Lets a payload be written from where it lies, with no copy. The Writer gives one out.
struct DirectWrite {
  proto::Buffer* head = nullptr;  // Gets the frames up to the payload; null if it must be copied.
  std::string_view payload;
};

// Its session's lock guards it.
class Output {
 public:
  // Append whole frames to it.
  proto::Buffer& frames() { return frames_; }
  std::size_t size() const { return frames_.size(); }
  // With those that the writer has taken, and may still have.
  std::size_t held_bytes() const { return frames_.size() + taken_bytes_; }

  // For a Call or Answer that ends in `payload`. `direct` may be null.
  template <class Frame>
  void Write(const Frame& frame, std::string_view payload, DirectWrite* direct) {
    if (direct == nullptr || direct->head == nullptr) [[likely]]
      return proto::Write(frame, frames_);
    proto::Write(frame, frames_, proto::PayloadBytes::kLeftOut);
    MoveTo(*direct->head);
    direct->payload = payload;
    taken_bytes_ += payload.size();
  }

  void MoveTo(proto::Buffer& empty) {
    taken_bytes_ = frames_.size();
    if (frames_.empty()) return;
    frames_.swap(empty);
    any_taken_ = true;
  }

  // Whether there has been no frame since this was last called.
  bool TakeWasSilent() { return !std::exchange(any_taken_, false) && frames_.empty(); }

 private:
  proto::Buffer frames_;
  std::size_t taken_bytes_ = 0;
  bool any_taken_ = false;
};

}  // namespace objwire::session
