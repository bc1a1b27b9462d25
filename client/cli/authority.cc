#include "objwire/client/cli/authority.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "objwire/client/io/environment.h"
#include "objwire/client/io/process.h"
#include "objwire/client/io/tls.h"
#include "objwire/runtime/value.h"

namespace objwire::cli {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using File = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr int kAuthorityDays = 3650;

struct KeyedCertificate {
  Key key;
  Certificate certificate;
};

void Require(bool succeeded, const std::string& what) {
  if (!succeeded) throw Error(Code::kMisuse, "cannot " + what + ": " + io::OpenSslFailure());
}

void CheckWord(const std::string& word, const char* what, std::size_t longest) {
  const auto plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || c == '.' || c == '-' || c == '_';
  };
  if (word.empty() || word.size() > longest || word[0] == '.' ||
      !std::ranges::all_of(word, plain)) {
    throw Error(Code::kMisuse, "\"" + Printable(word) + "\" is no " + what + ": use up to " +
                                   std::to_string(longest) +
                                   " letters, digits, dots, dashes and underscores");
  }
}

// It signs itself if there is no issuer.
KeyedCertificate MakeCertificate(const std::string& name, int days, const Extensions& extensions,
                                 const KeyedCertificate* issuer) {
  KeyedCertificate made{{EVP_EC_gen("P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  Require(made.key != nullptr && made.certificate != nullptr, "make a key");
  X509* const certificate = made.certificate.get();
  const KeyedCertificate& signer = issuer != nullptr ? *issuer : made;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), io::RandomSecret());
  // It starts a day early, for hosts whose clocks are behind.
  X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  X509V3_CTX context;
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    Require(extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1,
            "add " + value + " to a certificate");
  }
  Require(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0, "sign a certificate");
  return made;
}

// Either part may be null.
void WriteNew(const std::string& path, EVP_PKEY* key, X509* certificate) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, key != nullptr ? 0600 : 0644);
  if (descriptor < 0)
    throw Error(Code::kMisuse, "cannot create " + Printable(path) + ": " + std::strerror(errno));
  const File file(BIO_new_fd(descriptor, BIO_CLOSE), BIO_free);
  Require((certificate == nullptr || PEM_write_bio_X509(file.get(), certificate) == 1) &&
              (key == nullptr || PEM_write_bio_PrivateKey(file.get(), key, nullptr, nullptr, 0,
                                                          nullptr, nullptr) == 1),
          "write " + Printable(path));
}

File OpenPart(const std::string& path) {
  File file(BIO_new_file(path.c_str(), "r"), BIO_free);
  Require(file != nullptr, "read " + Printable(path) + ", which `objwire ca create` makes");
  return file;
}

}  // namespace

std::string CreateAuthority(const std::string& folder) {
  std::error_code reported_below;
  std::filesystem::create_directories(folder, reported_below);
  // Its name is random, so that one authority is never taken for another.
  const KeyedCertificate authority =
      MakeCertificate("objwire authority " + std::to_string(io::RandomSecret()), kAuthorityDays,
                      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                       {NID_key_usage, "critical,keyCertSign,cRLSign"},
                       {NID_subject_key_identifier, "hash"}},
                      nullptr);
  WriteNew(folder + "/ca.key", authority.key.get(), nullptr);
  WriteNew(folder + "/ca.pem", nullptr, authority.certificate.get());
  return folder + "/ca.pem";
}

std::string IssueCertificate(const std::string& folder, const std::string& name,
                             const std::vector<std::string>& hosts, int days) {
  CheckWord(name, "name for a certificate", 64);
  std::string alternative_names;
  for (const std::string& host : hosts) {
    in6_addr parsed{};
    const bool numeric = inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
                         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
    if (!numeric) CheckWord(host, "host name", 253);
    alternative_names.append(alternative_names.empty() ? "" : ",")
        .append(numeric ? "IP:" : "DNS:")
        .append(host);
  }
  Extensions extensions = {
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, "critical,digitalSignature"},
      {NID_ext_key_usage, hosts.empty() ? "clientAuth" : "clientAuth,serverAuth"},
      {NID_authority_key_identifier, "keyid"}};
  if (!hosts.empty()) extensions.emplace_back(NID_subject_alt_name, alternative_names);

  const KeyedCertificate authority{
      {PEM_read_bio_PrivateKey(OpenPart(folder + "/ca.key").get(), nullptr, nullptr, nullptr),
       EVP_PKEY_free},
      {PEM_read_bio_X509(OpenPart(folder + "/ca.pem").get(), nullptr, nullptr, nullptr),
       X509_free}};
  Require(authority.key != nullptr && authority.certificate != nullptr &&
              X509_check_private_key(authority.certificate.get(), authority.key.get()) == 1,
          "use the authority in " + Printable(folder));
  const KeyedCertificate issued = MakeCertificate(name, days, extensions, &authority);
  std::string path = folder + "/" + name + ".pem";
  WriteNew(path, issued.key.get(), issued.certificate.get());
  return path;
}

}  // namespace objwire::cli
