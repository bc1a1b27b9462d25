#include "objwire/client/io/descriptor_passing.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace objwire::io {
namespace {

using Control = std::array<cmsghdr, CMSG_SPACE(sizeof(int)) / sizeof(cmsghdr) + 1>;

}  // namespace

bool DescriptorPassing::Queue(Descriptor descriptor, IfRefused if_refused) {
  const Lock lock(lock_);
  if (outgoing_.size() == kMostWaiting) return false;
  outgoing_.push_back(std::move(descriptor));
  if_refused_ = if_refused;
  has_outgoing_ = true;
  return true;
}

ssize_t SendWithByte(int socket, int descriptor, char byte) {
  Control control{};
  iovec part{&byte, 1};
  const msghdr message{.msg_iov = &part,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = CMSG_SPACE(sizeof(int))};
  control[0].cmsg_len = CMSG_LEN(sizeof(int));
  control[0].cmsg_level = SOL_SOCKET;
  control[0].cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control.data()), &descriptor, sizeof descriptor);
  return sendmsg(socket, &message, MSG_NOSIGNAL);
}

// One descriptor goes with one byte, so each is ahead of its frame, and a loss shows which it was.
ssize_t DescriptorPassing::Send(int socket, Pieces pieces) {
  if (!has_outgoing_) {
    if (pieces.size() == 1) return send(socket, pieces[0].data(), pieces[0].size(), MSG_NOSIGNAL);
    std::array<iovec, kMostPieces> parts;
    for (std::size_t i = 0; i < pieces.size(); ++i)
      parts.at(i) = {const_cast<char*>(pieces[i].data()), pieces[i].size()};
    const msghdr all{.msg_iov = parts.data(), .msg_iovlen = pieces.size()};
    return sendmsg(socket, &all, MSG_NOSIGNAL);
  }
  const Lock lock(lock_);
  if (outgoing_.empty()) return 0;  // Another thread has sent it.
  const ssize_t sent = SendWithByte(socket, outgoing_.front().get(), pieces[0][0]);
  const bool skips = sent < 0 && errno == ETOOMANYREFS && if_refused_ == IfRefused::kSkip;
  if (sent > 0 || skips) outgoing_.erase(outgoing_.begin());
  has_outgoing_ = !outgoing_.empty();
  return skips ? 0 : sent;
}

ssize_t DescriptorPassing::Receive(int socket, std::span<char> into) {
  Control control{};
  iovec part{into.data(), into.size()};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return size;
  int number = -1;
  if (message.msg_controllen != 0 && control[0].cmsg_type == SCM_RIGHTS)
    std::memcpy(&number, CMSG_DATA(control.data()), sizeof number);
  if (number >= 0 || (message.msg_flags & MSG_CTRUNC) != 0) incoming_.emplace_back(number);
  if (incoming_.size() <= kMostWaiting) return size;
  errno = ETOOMANYREFS;
  return -1;
}

void DescriptorPassing::Clear() {
  const Lock lock(lock_);
  outgoing_.clear();
  incoming_.clear();
  has_outgoing_ = false;
}

Descriptor DescriptorPassing::Take() {
  if (incoming_.empty()) return {};
  Descriptor oldest = std::move(incoming_.front());
  incoming_.erase(incoming_.begin());
  return oldest;
}

}  // namespace objwire::io
