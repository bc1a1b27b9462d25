#include "objwire/client/session/block_sender.h"

namespace objwire::session {

bool BlockSender::CouldLend(const proto::Block& block) const {
  return block.readers().Includes(reader_) && transport_.writes_memory() && loans_ < kMostLoans &&
         lent_bytes_ < kMostLentBytes;
}

std::size_t BlockSender::BytesToWrite(const proto::Payload& payload) const {
  std::size_t bytes = payload.bytes.size();
  for (const proto::BlockPtr& block : payload.blocks)
    bytes += CouldLend(*block) ? 0 : block->size();
  return bytes;
}

bool BlockSender::Lend(const proto::BlockPtr& block, proto::PartFrame& part) {
  if (!CouldLend(*block)) return false;
  internal::Pages& pages = *block->pages();
  if (!mapped_.contains(pages.id())) {
    ForgetFreed();
    if (mapped_.size() == kMostMappedMemories ||
        !pages.Show([this](int descriptor) { return transport_.SendMemory(descriptor); }))
      return false;
    mapped_[pages.id()].pages = block->pages();
    part.new_memory = true;
  }
  Mapped& mapped = mapped_[pages.id()];
  if (mapped.loans++ == 0) {
    mapped.lent = block;
    lent_bytes_ += block->size();
  }
  ++loans_;
  part.memory = pages.id();
  return true;
}

std::size_t BlockSender::WritePart(const proto::BlockPtr& block, std::size_t offset,
                                   proto::PartFrame part) {
  if (offset == 0) part.block_bytes = block->size();
  const bool lent = offset == 0 && Lend(block, part);
  if (!lent) part.data = block->view().substr(offset, kPartBytes);
  output_.WritePart(part, block);
  return lent ? block->size() : offset + part.data.size();
}

void BlockSender::WritePrompt(const proto::Payload& payload) {
  for (const proto::BlockPtr& block : payload.blocks) {
    for (std::size_t offset = 0; offset < block->size();)
      offset = WritePart(block, offset, {.prompt = true});
  }
}

proto::BlockPtr BlockSender::Release(const proto::ReleaseFrame& frame) {
  const auto found = mapped_.find(frame.id);
  if (found == mapped_.end() || found->second.loans == 0)
    throw Error(Code::kProtocolError, "the peer gave back memory that it was not lent");
  Mapped& mapped = found->second;
  if (frame.memory != wire::Release::RETURNED) mapped.lent->pages()->Retire();
  --loans_;
  if (--mapped.loans != 0) return {};
  lent_bytes_ -= mapped.lent->size();
  return std::move(mapped.lent);
}

bool BlockSender::ForgetFreed() {
  return 0 != std::erase_if(mapped_, [this](const auto& entry) {
           if (!entry.second.pages.expired()) return false;
           wire::Gone gone;
           gone.set_id(entry.first);
           gone.set_memory(true);
           proto::Write(wire::Frame::kGone, gone, output_.frames());
           return true;
         });
}

std::vector<proto::BlockPtr> BlockSender::End() {
  std::vector<proto::BlockPtr> lent;
  for (auto& [id, mapped] : std::exchange(mapped_, {})) {
    if (!mapped.lent) continue;
    // The peer may live on, and go on reading.
    mapped.lent->pages()->Retire();
    lent.push_back(std::move(mapped.lent));
  }
  loans_ = lent_bytes_ = 0;
  return lent;
}

}  // namespace objwire::session
