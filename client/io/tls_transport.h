// TLS 1.3 over another transport.
#pragma once

#include "objwire/client/io/scheduler.h"
#include "objwire/client/io/tls.h"
#include "objwire/client/io/transport.h"

namespace objwire::io {

class TlsTransport final : public Transport, private TransportReceiver {
 public:
  // `scheduler` must outlive this.
  TlsTransport(Scheduler& scheduler, std::unique_ptr<Transport> inner,
               std::shared_ptr<TlsStream> stream)
      : scheduler_(scheduler), inner_(std::move(inner)), stream_(std::move(stream)) {}

  void Start(TransportReceiver& receiver, std::weak_ptr<void> owner) override;
  Written Write(Pieces pieces) override;
  std::size_t BytesUnderWay() const override { return unwritten_ + inner_->BytesUnderWay(); }
  void SetReading(bool reading) override { inner_->SetReading(reading); }
  void Close() override;

 private:
  std::span<char> SpaceToRead() override { return scheduler_.read_buffer(); }
  bool OnInput(std::string_view bytes) override;
  void OnWritable() override { receiver_->OnWritable(); }
  void OnEndOfInput(const Error& reason) override { receiver_->OnEndOfInput(reason); }

  // False if the inner transport is full.
  bool WriteEncrypted();

  Scheduler& scheduler_;
  const std::unique_ptr<Transport> inner_;
  const std::shared_ptr<TlsStream> stream_;
  TransportReceiver* receiver_ = nullptr;  // The I/O thread's. Null before Start and after Close.

  // The writer's.
  proto::Buffer encrypted_;
  std::size_t unwritten_ = 0;  // At the end of `encrypted_`.
};

}  // namespace objwire::io
