// The frames that a session has yet to give to its Writer.
#pragma once

#include <vector>

#include "objwire/proto/codec.h"
#include "objwire/proto/frame.h"

namespace objwire::session {

// From the least urgent to the most.
enum class Urgency : std::uint8_t {
  kWhenever,  // Not worth a write of its own while others are likely.
  kAwaited,   // As kSoon, but its sender is likely to wait for the answer, which also writes it.
  kSoon,      // It may share a write with what follows.
  kNow,       // A thread is about to wait for the answer.
};

// Whole frames, of which the data of Parts is written from where it lies. Its blocks must be
// dropped outside the session's lock.
struct Frames {
  struct Insert {
    std::size_t at = 0;  // In `bytes`, at the end of a frame.
    std::string_view data;
    proto::BlockPtr owner;
  };

  bool empty() const { return bytes.empty(); }

  proto::Buffer bytes;
  std::vector<Insert> inserts;  // In order.
};

// Its session's lock guards it.
class Output {
 public:
  // Append whole frames to it.
  proto::Buffer& frames() { return frames_.bytes; }
  std::size_t size() const { return frames_.bytes.size() + inserted_bytes_; }
  // With those that the writer has taken, and may still have.
  std::size_t held_bytes() const { return size() + taken_bytes_; }

  // `owner` keeps the part's data alive.
  void WritePart(const proto::PartFrame& part, const proto::BlockPtr& owner) {
    proto::WriteHead(part, frames_.bytes);
    if (part.data.empty()) return;
    frames_.inserts.push_back({frames_.bytes.size(), part.data, owner});
    inserted_bytes_ += part.data.size();
  }

  void MoveTo(Frames& empty) {
    taken_bytes_ = size();
    if (frames_.empty()) return;
    frames_.bytes.swap(empty.bytes);
    if (std::exchange(inserted_bytes_, 0) != 0) frames_.inserts.swap(empty.inserts);
    any_taken_ = true;
  }

  // Whether there has been no frame since this was last called.
  bool TakeWasSilent() { return !std::exchange(any_taken_, false) && frames_.empty(); }

 private:
  Frames frames_;
  std::size_t inserted_bytes_ = 0;
  std::size_t taken_bytes_ = 0;
  bool any_taken_ = false;
};

}  // namespace objwire::session
