#include "objwire/client/io/socket_transport.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

namespace objwire::io {

SocketTransport::SocketTransport(Scheduler& scheduler, Reactor& reactor, Descriptor socket,
                                 bool takes_descriptors)
    : scheduler_(scheduler),
      reactor_(reactor),
      socket_(reactor.io(), std::move(socket)),
      takes_descriptors_(takes_descriptors),
      number_(socket_.native_handle()) {}

void SocketTransport::Start(TransportReceiver& receiver, std::weak_ptr<void> owner) {
  receiver_ = &receiver;
  owner_ = std::move(owner);
  AwaitInput();
}

void SocketTransport::SetReading(bool reading) {
  reading_ = reading;
  AwaitInput();
}

void SocketTransport::Close() {
  receiver_ = nullptr;
  socket_.Release();
  passing_.Clear();
  reactor_.Forget(this);
}

void SocketTransport::AwaitInput() {
  if (receiver_ == nullptr || !reading_ || std::exchange(awaiting_input_, true)) return;
  socket_.async_wait(Socket::wait_read, [this, owner = owner_.lock()](asio::error_code /*error*/) {
    awaiting_input_ = false;
    if (receiver_ != nullptr) Poll();
    AwaitInput();
  });
}

bool SocketTransport::Poll() {
  if (!reading_) return false;
  const std::span<char> into = receiver_->SpaceToRead();
  const ssize_t size = takes_descriptors_ ? passing_.Receive(number_, into)
                                          : recv(number_, into.data(), into.size(), 0);
  if (size > 0) [[likely]] {
    const bool worth_polling = receiver_->OnInput({into.data(), static_cast<std::size_t>(size)});
    worth_polling&& receiver_ != nullptr ? reactor_.NoteInput(this) : reactor_.Forget(this);
    return true;
  }
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  receiver_->OnEndOfInput(Error(
      Code::kPeerLost, size == 0 ? "the peer went away" : std::generic_category().message(errno)));
  return true;
}

Descriptor SocketTransport::TakeMemory() {
  // Each read stops at a descriptor. The limit is for a peer that sends only wake-ups.
  std::array<char, 4096> wake_ups;
  for (int reads = 0; !passing_.has_arrivals() && reads < 256; ++reads) {
    if (passing_.Receive(number_, wake_ups) <= 0) break;
  }
  return passing_.Take();
}

Transport::Written SocketTransport::Write(Pieces pieces) {
  if (pieces.empty()) return {};
  const ssize_t sent = passing_.Send(number_, pieces);
  if (sent >= 0) [[likely]]
    return {static_cast<std::size_t>(sent)};
  if (errno == EINTR) return {};
  if (errno == EAGAIN) {
    AwaitSpace();
    return {.full = true};
  }
  // The reading side reports the end, once it has read what the peer sent.
  shutdown(number_, SHUT_RDWR);
  return {SizeOf(pieces)};
}

void SocketTransport::AwaitSpace() {
  if (awaiting_space_.exchange(true)) return;
  scheduler_.RunOnIoThread([this, owner = owner_.lock()] {
    if (receiver_ == nullptr) return;
    socket_.async_wait(Socket::wait_write, [this, owner](asio::error_code /*error*/) {
      awaiting_space_ = false;
      if (receiver_ != nullptr) receiver_->OnWritable();
    });
  });
}

std::size_t SocketTransport::BytesUnderWay() const {
  int bytes = 0;
  return ioctl(number_, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

}  // namespace objwire::io
