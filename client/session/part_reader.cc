#include "objwire/client/session/part_reader.h"

#include <sys/mman.h>

#include "objwire/client/io/rings.h"
#include "objwire/client/session/block_sender.h"

namespace objwire::session {

using proto::Block;

class PartReader::Mapping {
 public:
  // Throws for memory that cannot be had, or is not safe to read.
  Mapping(const io::Descriptor& memory, std::size_t most_bytes) {
    if (!memory) {
      throw Error(Code::kOverloaded,
                  "the descriptor of an array's shared memory did not arrive; this process may "
                  "have too many files open");
    }
    const std::optional<std::size_t> size = io::SizeIfSealed(memory);
    if (!size)
      throw Error(Code::kBadArguments, "an array's shared memory is not sealed against shrinking");
    size_ = std::min(*size, most_bytes);
    start_ = size_ != 0 ? mmap(nullptr, size_, PROT_READ, MAP_SHARED, memory.get(), 0) : nullptr;
    if (start_ == MAP_FAILED) {
      throw Error(Code::kOverloaded, "an array's shared memory cannot be mapped: " +
                                         std::generic_category().message(errno));
    }
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (size_ != 0) munmap(start_, size_);
  }

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

void PartReader::Grow(Lane& lane, std::size_t bytes) const {
  if (bytes > limit_ - lane.size) {
    throw Error(Code::kProtocolError, "a payload's parts are longer than the limit of " +
                                          std::to_string(limit_) + " bytes");
  }
  lane.size += bytes;
}

std::span<char> PartReader::Add(const proto::PartFrame& part, std::size_t data_bytes) {
  if (state_ == nullptr) state_ = std::make_unique<State>();
  Lane& lane = state_->lanes.at(part.prompt ? 1 : 0);
  if (part.first) lane = {};
  if (part.block_bytes != 0) {
    if (!lane.unfilled.empty()) throw Error(Code::kProtocolError, "a block is cut short");
    Grow(lane, part.block_bytes);
    Grow(lane, proto::Payload::kBlockOverhead);
    lane.held += proto::Payload::kBlockOverhead;
    if (part.memory != 0) {
      Borrow(part, lane);
    } else {
      const auto& block = lane.payload.blocks.emplace_back(Block::Allocate(part.block_bytes));
      lane.unfilled = {block->data(), block->size()};
      lane.held += block->size();
    }
  }
  if (data_bytes == 0) return {};
  if (!lane.unfilled.empty() || part.prompt) {
    if (data_bytes > lane.unfilled.size())
      throw Error(Code::kProtocolError, "a part is longer than its block");
    return std::exchange(lane.unfilled, lane.unfilled.subspan(data_bytes)).first(data_bytes);
  }
  Grow(lane, data_bytes);
  proto::Buffer& message = lane.payload.bytes;
  lane.held -= message.capacity();
  std::uint8_t* const space = message.Reserve(
      std::max(data_bytes, message.empty() ? std::min(part.message_bytes, limit_) : 0));
  message.Commit(space + data_bytes);
  lane.held += message.capacity();
  return {reinterpret_cast<char*>(space), data_bytes};
}

void PartReader::Borrow(const proto::PartFrame& part, Lane& lane) {
  auto& memories = state_->memories;
  if (part.new_memory && memories.size() < kMostMappedMemories && !memories.contains(part.memory)) {
    memories.emplace(part.memory, Try([this] {
                       return std::make_shared<const Mapping>(lender_.TakeDescriptor(), limit_);
                     }));
  }
  const auto found = memories.find(part.memory);
  if (found == memories.end())
    throw Error(Code::kProtocolError, "the peer lent memory that it has not shared, or too much");
  const auto give_back = lender_.ReturnAddress();
  const auto& mapping = found->second;
  if (!mapping.ok() || mapping.value()->bytes().size() < part.block_bytes) {
    lane.failure = mapping.ok()
                       ? Error(Code::kBadArguments, "an array is longer than its shared memory")
                       : mapping.error();
    return give_back({.id = part.memory, .memory = wire::Release::SPOILED});
  }
  auto loan = std::make_shared<Handle>([give_back, id = part.memory, mapped = mapping.value(),
                                        forks = internal::Pages::Forks()] {
    const bool has_forked = forks != internal::Pages::Forks();
    give_back({.id = id, .memory = has_forked ? wire::Release::SPOILED : wire::Release::RETURNED});
  });
  lane.payload.blocks.push_back(Block::Over(mapping.value()->bytes().substr(0, part.block_bytes),
                                            Block::Origin::kPeer, std::move(loan)));
}

std::optional<Error> PartReader::TakeFrom(Lane& lane, proto::Payload& payload) {
  if (lane.size == 0) return std::nullopt;
  if (!lane.unfilled.empty()) throw Error(Code::kProtocolError, "a block is cut short");
  if (!lane.payload.bytes.empty()) payload.bytes = std::move(lane.payload.bytes);
  payload.blocks = std::move(lane.payload.blocks);
  return std::exchange(lane, {}).failure;
}

void PartReader::ForgetMemory(std::uint64_t id) {
  if (state_ != nullptr) state_->memories.erase(id);
}

}  // namespace objwire::session
