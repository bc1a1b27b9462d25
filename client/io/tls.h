// TLS 1.3 as a filter on bytes, so that a connection's socket is handled in one way with or without
// it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "objwire/client/io/locks.h"
#include "objwire/proto/buffer.h"

struct ssl_ctx_st;
struct ssl_st;

namespace objwire::io {

// Thread-safe.
class TlsStream {
 public:
  // Takes over `ssl`.
  explicit TlsStream(ssl_st* ssl);

  void AddReceived(std::string_view bytes);
  // Decrypts what has been received, as far as it fits, and returns its size. Throws kDenied if
  // either side refuses the other's certificate, and kProtocolError for what is not TLS 1.3.
  std::size_t Decrypt(std::span<char> into);
  // Appends all that should be sent now to `out`. Returns false, having left out `parts`, until the
  // handshake is over.
  bool Encrypt(std::span<const std::string_view> parts, proto::Buffer& out);
  // Whether Encrypt should be called, for the handshake or for parts that it left out.
  bool WantsEncrypt();

 private:
  friend class TlsContext;

  Mutex mutex_;  // Guards the object behind `ssl_` too.
  const std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  bool left_out_parts_ OBJWIRE_GUARDED_BY(mutex_) = false;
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
