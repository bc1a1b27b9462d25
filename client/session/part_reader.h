// Puts payloads together from their Part frames, and maps the memory that the peer lends.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>

#include "objwire/client/io/process.h"
#include "objwire/proto/codec.h"
#include "objwire/proto/frame.h"

namespace objwire::session {

// For its session's I/O thread. Whatever takes a peer's input throws kProtocolError.
class PartReader {
 public:
  class Lender {
   public:
    // Empty if none has come, or this process had no room for it.
    virtual io::Descriptor TakeDescriptor() = 0;
    // The result is for any thread, at any time, that holds none of the session's locks.
    virtual std::function<void(const proto::ReleaseFrame&)> ReturnAddress() = 0;

   protected:
    ~Lender() = default;
  };

  // `limit` is on the size of a message.
  PartReader(Lender& lender, std::size_t limit) : lender_(lender), limit_(limit) {}

  // Returns where the part's `data_bytes` go. They must be there before the next call.
  std::span<char> Add(const proto::PartFrame& part, std::size_t data_bytes);
  // Moves what has come for a Call or Answer with these flags into `payload`. Returns the error
  // that it must fail with, if any.
  std::optional<Error> Take(std::uint64_t flags, proto::Payload& payload) {
    payload.has_new_kinds = (flags & wire::NEW_KINDS) != 0;
    if (state_ == nullptr) [[likely]]
      return std::nullopt;
    return TakeFrom(state_->lanes.at((flags & wire::IN_PARTS) != 0 ? 0 : 1), payload);
  }
  void ForgetMemory(std::uint64_t id);
  void Clear() { state_.reset(); }

  // Only what has been taken from this process's own memory.
  std::size_t held_bytes() const {
    return state_ != nullptr ? state_->lanes[0].held + state_->lanes[1].held : 0;
  }

 private:
  class Mapping;
  // One payload.
  struct Lane {
    proto::Payload payload;
    std::span<char> unfilled;  // Of its last block.
    std::size_t size = 0;
    std::size_t held = 0;
    std::optional<Error> failure;
  };
  struct State {
    std::array<Lane, 2> lanes;  // For IN_PARTS, and for prompt blocks.
    std::map<std::uint64_t, Result<std::shared_ptr<const Mapping>>> memories;
  };

  void Grow(Lane& lane, std::size_t bytes) const;
  void Borrow(const proto::PartFrame& part, Lane& lane);
  static std::optional<Error> TakeFrom(Lane& lane, proto::Payload& payload);

  Lender& lender_;
  const std::size_t limit_;
  std::unique_ptr<State> state_;  // Null until the first part, to keep most connections small.
};

}  // namespace objwire::session
