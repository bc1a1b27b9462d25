// TLS 1.3 as a filter on bytes, so that a connection's socket is handled in one way with or without
// it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "objwire/proto/buffer.h"

struct ssl_ctx_st;
struct ssl_st;

namespace objwire::io {

// Thread-safe.
class TlsStream {
 public:
  // Takes over `ssl`.
  explicit TlsStream(ssl_st* ssl);

  // Appends what `received` decrypts to. Throws kDenied if either side refuses the other's
  // certificate, and kProtocolError for anything else that is not TLS 1.3.
  void Decrypt(std::string_view received, proto::Buffer& plain);
  // Replaces `bytes` with all that should be sent now. Text is held until the handshake is over.
  void Encrypt(proto::Buffer& bytes);
  // Whether Encrypt has something to give even for no text.
  bool HasOutput();

 private:
  friend class TlsContext;

  std::mutex mutex_;
  const std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  proto::Buffer held_;
};

// The certificates of one side. Its constructor throws kMisuse for a file that it cannot use.
class TlsContext {
 public:
  enum class Side : bool { kClient, kServer };

  TlsContext(const std::string& ca_file, const std::string& certificate_file, Side side);

  // The server's certificate must be for `host`, a name or an IP address.
  std::shared_ptr<TlsStream> Connect(const std::string& host) const;
  std::shared_ptr<TlsStream> Accept() const;

  // The common name in the certificate that a client showed, if it showed one. The stream may be
  // an earlier context's. Throws kDenied unless this context's authority vouches for it now.
  std::optional<std::string> CertifiedName(TlsStream& stream) const;

 private:
  const std::shared_ptr<ssl_ctx_st> context_;
};

// The reason for the thread's last failure in OpenSSL, which it then forgets.
std::string OpenSslFailure();

}  // namespace objwire::io
