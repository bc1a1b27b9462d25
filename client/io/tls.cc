#include "objwire/client/io/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <system_error>

#include "objwire/runtime/value.h"

namespace objwire::io {
namespace {

constexpr std::size_t kRecordBytes = 16384;

void MoveOutput(SSL* ssl, proto::Buffer& out) {
  BIO* const output = SSL_get_wbio(ssl);
  const std::size_t size = BIO_ctrl_pending(output);
  std::uint8_t* const room = out.Reserve(size);
  std::size_t moved = 0;
  if (size != 0 && BIO_read_ex(output, room, size, &moved) == 1) out.Commit(room + moved);
}

Error Failure(SSL* ssl) {
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    ERR_clear_error();
    return {Code::kDenied, std::string("the peer's certificate was refused: ") +
                               X509_verify_cert_error_string(verdict)};
  }
  if (ERR_GET_REASON(ERR_peek_error()) > SSL_AD_REASON_OFFSET)
    return {Code::kDenied, "the peer refused TLS with this node: " + OpenSslFailure()};
  return {Code::kProtocolError, "the peer does not speak TLS 1.3: " + OpenSslFailure()};
}

}  // namespace

std::string OpenSslFailure() {
  const auto error = ERR_peek_error();
  const char* reason = ERR_reason_error_string(error);
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  return reason != nullptr ? reason : "no reason was given";
}

TlsStream::TlsStream(SSL* ssl) : ssl_(ssl, SSL_free) {
  if (ssl == nullptr) throw std::bad_alloc();
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
}

void TlsStream::AddReceived(std::string_view bytes) {
  const Lock lock(mutex_);
  std::size_t size = 0;
  BIO_write_ex(SSL_get_rbio(ssl_.get()), bytes.data(), bytes.size(), &size);
}

std::size_t TlsStream::Decrypt(std::span<char> into) {
  const Lock lock(mutex_);
  ERR_clear_error();
  std::size_t total = 0;
  for (std::size_t size = 0; total < into.size(); total += size) {
    if (SSL_read_ex(ssl_.get(), into.data() + total, into.size() - total, &size) == 1) continue;
    const int status = SSL_get_error(ssl_.get(), 0);
    if (status == SSL_ERROR_WANT_READ || status == SSL_ERROR_ZERO_RETURN) break;
    throw Failure(ssl_.get());
  }
  return total;
}

bool TlsStream::Encrypt(std::span<const std::string_view> parts, proto::Buffer& out) {
  const Lock lock(mutex_);
  if (SSL_in_before(ssl_.get()) == 1 && SSL_is_server(ssl_.get()) == 0)
    SSL_do_handshake(ssl_.get());
  MoveOutput(ssl_.get(), out);
  left_out_parts_ = SSL_is_init_finished(ssl_.get()) == 0;
  if (left_out_parts_) return false;
  // A record at a time, which keeps OpenSSL's own buffer small. Writing to memory fails only once
  // the connection has, and the reading side reports that.
  for (std::string_view rest : parts) {
    for (std::size_t written = 0; !rest.empty(); rest.remove_prefix(written)) {
      if (SSL_write_ex(ssl_.get(), rest.data(), std::min(rest.size(), kRecordBytes), &written) !=
          1) {
        ERR_clear_error();
        return true;
      }
      MoveOutput(ssl_.get(), out);
    }
  }
  return true;
}

bool TlsStream::WantsEncrypt() {
  const Lock lock(mutex_);
  return BIO_ctrl_pending(SSL_get_wbio(ssl_.get())) != 0 ||
         (left_out_parts_ && SSL_is_init_finished(ssl_.get()) == 1);
}

TlsContext::TlsContext(const std::string& ca_file, const std::string& certificate_file, Side side)
    : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* const context = context_.get();
  if (context == nullptr) throw Error(Code::kMisuse, "OpenSSL cannot start: " + OpenSslFailure());
  const auto require = [](int status, const char* what, const std::string& path) {
    if (status != 1)
      throw Error(Code::kMisuse, "cannot read " + std::string(what) + " in PEM form from " +
                                     Printable(path) + ": " + OpenSslFailure());
  };
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  // With AES instructions, the 128-bit cipher is the fastest that TLS 1.3 has.
  SSL_CTX_set_ciphersuites(
      context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_num_tickets(context, 0);  // Every connection shows its certificate afresh.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char*, int, int, void*) { return 0; });  // Never prompt.
  if (!ca_file.empty()) {
    require(SSL_CTX_load_verify_file(context, ca_file.c_str()), "a certificate authority", ca_file);
  } else if (side == Side::kClient) {
    SSL_CTX_set_default_verify_paths(context);
  }
  // A client with no certificate may still have the token.
  if (side == Side::kClient || !ca_file.empty())
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (const std::string& path = certificate_file; !path.empty()) {
    require(SSL_CTX_use_certificate_chain_file(context, path.c_str()), "a certificate", path);
    require(SSL_CTX_use_PrivateKey_file(context, path.c_str(), SSL_FILETYPE_PEM),
            "the certificate's unencrypted key", path);
  }
}

std::shared_ptr<TlsStream> TlsContext::Connect(const std::string& host) const {
  SSL* const ssl = SSL_new(context_.get());
  auto stream = std::make_shared<TlsStream>(ssl);
  SSL_set_connect_state(ssl);
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
    if (SSL_set1_host(ssl, host.c_str()) != 1)
      throw Error(Code::kMisuse, "cannot check certificates for the host " + host);
    SSL_set_tlsext_host_name(ssl, host.c_str());
  }
  return stream;
}

std::shared_ptr<TlsStream> TlsContext::Accept() const {
  SSL* const ssl = SSL_new(context_.get());
  auto stream = std::make_shared<TlsStream>(ssl);
  SSL_set_accept_state(ssl);
  return stream;
}

std::optional<std::string> TlsContext::CertifiedName(TlsStream& stream) const {
  const Lock lock(stream.mutex_);
  X509* const certificate = SSL_get0_peer_certificate(stream.ssl_.get());
  if (certificate == nullptr) return std::nullopt;
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  if (check == nullptr) throw std::bad_alloc();
  if (X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context_.get()), certificate,
                          SSL_get_peer_cert_chain(stream.ssl_.get())) != 1 ||
      X509_verify_cert(check.get()) != 1) {
    ERR_clear_error();
    throw Error(Code::kDenied,
                std::string("the certificate was refused: ") +
                    X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const X509_NAME_ENTRY* entry =
      X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
  unsigned char* text = nullptr;
  const int size =
      entry != nullptr ? ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry)) : 0;
  std::string name(text, text + std::max(size, 0));
  OPENSSL_free(text);
  if (name.empty() || Printable(name) != name)
    throw Error(Code::kDenied, "the certificate needs a common name of printable text");
  return name;
}

}  // namespace objwire::io
