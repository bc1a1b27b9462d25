#include "objwire/tests/simulation/world/memory_transport.h"

#include <algorithm>

namespace objwire::simulation {

void MemoryTransport::Start(io::TransportReceiver& receiver, std::weak_ptr<void> owner) {
  receiver_ = &receiver;
  owner_ = std::move(owner);
  world_.Add(*this);
}

void MemoryTransport::Close() {
  if (std::exchange(receiver_, nullptr) != nullptr) world_.Remove(*this);
  in_->closed = out_->closed = true;
  in_->descriptors.clear();
}

io::Transport::Written MemoryTransport::Write(io::Pieces pieces) {
  const std::size_t size = io::SizeOf(pieces);
  if (out_->closed || size == 0) return {size};
  const std::size_t taken = std::min(size, out_->capacity - out_->size());
  if (taken == 0) return {.full = was_full_ = true};
  for (std::size_t left = taken; const std::string_view piece : pieces) {
    out_->bytes.append(piece.substr(0, left));
    left -= std::min(left, piece.size());
  }
  return {taken};
}

bool MemoryTransport::SendDescriptor(io::Descriptor descriptor, io::IfRefused /*if_refused*/) {
  if (!out_->closed) out_->descriptors.push_back(std::move(descriptor));
  return true;
}

io::Descriptor MemoryTransport::TakeDescriptor() {
  if (in_->descriptors.empty()) return {};
  io::Descriptor oldest = std::move(in_->descriptors.front());
  in_->descriptors.pop_front();
  return oldest;
}

void MemoryTransport::Step() {
  const std::shared_ptr<void> owner = owner_.lock();
  scheduler_.DoIo([this] {
    if (!writable() || (readable() && world_.OneIn(2))) return Read();
    was_full_ = false;
    receiver_->OnWritable();
  });
}

void MemoryTransport::Read() {
  if (in_->size() == 0)
    return receiver_->OnEndOfInput(Error(Code::kPeerLost, "the peer went away"));
  const std::span<char> into = receiver_->SpaceToRead();
  std::size_t size = std::min(in_->size(), into.size());
  if (world_.OneIn(3))
    size = 1 + world_.Below(world_.OneIn(2) ? size : std::min<std::size_t>(size, 32));
  std::copy_n(in_->bytes.data() + in_->read, size, into.data());
  in_->read += size;
  if (in_->read >= in_->size()) in_->bytes.erase(0, std::exchange(in_->read, 0));
  const std::string_view bytes(into.data(), size);
  world_.Record(std::hash<std::string_view>()(bytes.substr(0, 256)) + size);
  receiver_->OnInput(bytes);
}

}  // namespace objwire::simulation
