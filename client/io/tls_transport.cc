#include "objwire/client/io/tls_transport.h"

namespace objwire::io {
namespace {

constexpr std::size_t kKeptBufferBytes = std::size_t{2} << 20;

}  // namespace

void TlsTransport::Start(TransportReceiver& receiver, std::weak_ptr<void> owner) {
  receiver_ = &receiver;
  inner_->Start(*this, std::move(owner));
}

void TlsTransport::Close() {
  receiver_ = nullptr;
  inner_->Close();
  encrypted_ = {};
  unwritten_ = 0;
}

bool TlsTransport::OnInput(std::string_view bytes) {
  stream_->AddReceived(bytes);
  for (bool filled = true; filled && receiver_ != nullptr;) {
    const std::span<char> into = receiver_->SpaceToRead();
    const Result<std::size_t> size = Try([&] { return stream_->Decrypt(into); });
    if (!size.ok()) {
      receiver_->OnEndOfInput(size.error());
      return false;
    }
    if (stream_->WantsEncrypt()) receiver_->OnWritable();
    if (size.value() != 0) receiver_->OnInput({into.data(), size.value()});
    filled = size.value() == into.size();
  }
  return true;
}

Transport::Written TlsTransport::Write(Pieces pieces) {
  if (!WriteEncrypted()) return {.full = true};
  const bool taken = stream_->Encrypt(pieces, encrypted_);
  unwritten_ = encrypted_.size();
  const bool written = WriteEncrypted();
  return {taken ? SizeOf(pieces) : 0, !taken || !written};
}

bool TlsTransport::WriteEncrypted() {
  while (unwritten_ != 0) {
    const std::string_view rest = encrypted_.view().substr(encrypted_.size() - unwritten_);
    const Written written = inner_->Write({&rest, 1});
    unwritten_ -= written.bytes;
    if (written.full) return false;
  }
  encrypted_.Clear(kKeptBufferBytes);
  return true;
}

}  // namespace objwire::io
