// Sends a payload's blocks ahead of it: on loan if the peer can map them, and otherwise as bytes.
#pragma once

#include <map>

#include "objwire/client/io/transport.h"
#include "objwire/client/session/output.h"
#include "objwire/runtime/internal/pages.h"

namespace objwire::session {

inline constexpr std::size_t kPartBytes = std::size_t{256} << 10;
inline constexpr std::size_t kMostMappedMemories = 256;

// Its session's lock guards it. A block that it returns must be dropped outside the lock.
class BlockSender {
 public:
  // A peer that keeps what it is lent gets copies from here on, which cost this process nothing.
  static constexpr std::size_t kMostLoans = 48;
  static constexpr std::size_t kMostLentBytes = std::size_t{256} << 20;

  // `reader` is the peer's number among Readers.
  BlockSender(std::uint64_t reader, Output& output, io::Transport& transport)
      : reader_(reader), output_(output), transport_(transport) {}

  // Roughly how many of the payload's bytes would have to be written.
  std::size_t BytesToWrite(const proto::Payload& payload) const;
  // Writes all its blocks at once, for the frame that is written next.
  void WritePrompt(const proto::Payload& payload);
  // Writes one Part of `block`, from `offset` on, and returns where that ends. `part` has the
  // flags.
  std::size_t WritePart(const proto::BlockPtr& block, std::size_t offset, proto::PartFrame part);

  // Throws kProtocolError if that memory is not on loan.
  [[nodiscard]] proto::BlockPtr Release(const proto::ReleaseFrame& frame);
  // Lets the peer unmap the memory that this process has freed. Returns whether there was any.
  bool ForgetFreed();
  [[nodiscard]] std::vector<proto::BlockPtr> End();

  std::size_t lent_bytes() const { return lent_bytes_; }

 private:
  struct Mapped {
    std::weak_ptr<internal::Pages> pages;
    proto::BlockPtr lent;
    std::size_t loans = 0;
  };

  bool CouldLend(const proto::Block& block) const;
  bool Lend(const proto::BlockPtr& block, proto::PartFrame& part);

  const std::uint64_t reader_;
  Output& output_;
  io::Transport& transport_;
  std::map<std::uint64_t, Mapped> mapped_;  // What the peer has the descriptor of, by id.
  std::size_t loans_ = 0;
  std::size_t lent_bytes_ = 0;
};

}  // namespace objwire::session
