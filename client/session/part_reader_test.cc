// Blocks from a peer that may be faulty.
#include "objwire/client/session/part_reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "objwire/tests/support/errors.h"

namespace objwire::session {
namespace {

class PartReaders : public ::testing::Test, protected PartReader::Lender {
 protected:
  static constexpr std::size_t kLimit = 1 << 20;

  io::Descriptor TakeDescriptor() override { return std::move(arrived_); }
  std::function<void(const proto::ReleaseFrame&)> ReturnAddress() override {
    return [this](const proto::ReleaseFrame& frame) { returned_.push_back(frame.memory); };
  }

  // Returns the error of the call that has the block, or nothing.
  std::optional<Error> Lend(std::size_t memory_bytes, int seals, std::size_t block_bytes) {
    arrived_ = io::Descriptor(memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    EXPECT_EQ(ftruncate(arrived_.get(), static_cast<off_t>(memory_bytes)), 0);
    EXPECT_EQ(fcntl(arrived_.get(), F_ADD_SEALS, seals), 0);
    return Borrow(block_bytes);
  }
  std::optional<Error> Borrow(std::size_t block_bytes) {
    reader_.Add(
        {.prompt = true, .block_bytes = block_bytes, .memory = ++memories_, .new_memory = true}, 0);
    return reader_.Take(0, payload_);
  }

  io::Descriptor arrived_;
  std::vector<std::int64_t> returned_;
  std::uint64_t memories_ = 0;
  proto::Payload payload_;
  PartReader reader_{*this, kLimit};
};

TEST_F(PartReaders, BadMemoryFailsItsCallAloneAndIsGivenBack) {
  using testing::IsError;
  EXPECT_TRUE(IsError(Lend(4096, 0, 4096).value(), Code::kBadArguments, "not sealed"));
  EXPECT_TRUE(IsError(Lend(4096, F_SEAL_SHRINK, 4097).value(), Code::kBadArguments, "longer than"));
  EXPECT_TRUE(IsError(Lend(0, F_SEAL_SHRINK, 1).value(), Code::kBadArguments, "longer than"));
  EXPECT_TRUE(IsError(Borrow(4096).value(), Code::kOverloaded, "did not arrive"));
  EXPECT_THAT(returned_, ::testing::Each(wire::Release::SPOILED));
  EXPECT_FALSE(Lend(4096, F_SEAL_SHRINK, 100));
  reader_.Clear();
  EXPECT_EQ(payload_.blocks.at(0)->view(), std::string(100, '\0'));
  EXPECT_EQ(returned_.size(), 4U);
  payload_ = {};
  EXPECT_EQ(returned_.at(4), wire::Release::RETURNED);
}

TEST_F(PartReaders, SizesMustAddUp) {
  EXPECT_ERROR(kProtocolError, "limit", reader_.Add({.first = true, .block_bytes = kLimit}, 0));
  EXPECT_ERROR(kProtocolError, "limit", reader_.Add({.first = true, .block_bytes = UINT64_MAX}, 0));
  EXPECT_ERROR(kProtocolError, "longer than its block",
               reader_.Add({.first = true, .block_bytes = 10}, 11));
  EXPECT_ERROR(kProtocolError, "not shared",
               reader_.Add({.first = true, .block_bytes = 10, .memory = 9}, 0));
  reader_.Add({.first = true, .block_bytes = 10}, 9);
  EXPECT_GE(reader_.held_bytes(), 10U);
  EXPECT_ERROR(kProtocolError, "cut short", reader_.Take(wire::IN_PARTS, payload_));
}

}  // namespace
}  // namespace objwire::session
