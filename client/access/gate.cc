#include "objwire/client/access/gate.h"

#include <fnmatch.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "objwire/client/io/process.h"
#include "objwire/runtime/value.h"

namespace objwire::access {
namespace {

using Scheme = io::Address::Scheme;

constexpr std::size_t kMostKnownIdentities = 4096;

}  // namespace

Digest DigestOf(std::string_view secret) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), digest.data());
  return digest;
}

std::uint64_t NumberFrom(std::string_view text) {
  return std::bit_cast<std::array<std::uint64_t, 4>>(DigestOf(text))[0];
}

bool SameSecret(const Digest& a, const Digest& b) {
  return CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

GateSettings GateSettings::From(const NodeOptions& options) {
  GateSettings settings{.ca_file = options.ca_file,
                        .certificate_file = options.certificate_file,
                        .insecure = options.insecure};
  if (!options.token.empty()) settings.tokens["default"] = options.token;
  return settings;
}

Gate::Gate(GateSettings settings, const std::vector<io::Address>& addresses)
    : settings_(std::move(settings)) {
  for (const auto& [name, token] : std::exchange(settings_.tokens, {})) {
    for (const auto& [other, digest] : tokens_) {
      if (digest == DigestOf(token))
        throw Error(Code::kMisuse,
                    ("the tokens " + other).append(" and " + name).append(" are the same"));
    }
    tokens_.emplace_back(name, DigestOf(token));
  }
  const bool open_to_all = tokens_.empty() && !settings_.insecure;
  for (const io::Address& address : addresses) {
    const auto needs = [&address](const char* what) {
      return Error(Code::kMisuse, "listening on " + address.ToString() + " needs " + what);
    };
    if (address.scheme == Scheme::kTcp && open_to_all)
      throw needs("a token (--token-file), as any user could connect");
    if (address.scheme != Scheme::kTls || tls_ != nullptr) continue;
    if (settings_.certificate_file.empty())
      throw needs("a certificate and key (--certificate); `objwire ca` makes them");
    if (open_to_all && settings_.ca_file.empty())
      throw needs("an authority for clients (--ca) or a token (--token-file)");
    tls_ = std::make_unique<io::TlsContext>(settings_.ca_file, settings_.certificate_file,
                                            io::TlsContext::Side::kServer);
  }
}

std::string Gate::Identify(const Credentials& credentials) const {
  if (credentials.tls != nullptr) {
    if (const auto name = tls_->CertifiedName(*credentials.tls)) return "cert:" + *name;
  }
  const std::string* token_name = nullptr;
  for (const auto& [name, digest] : tokens_) {
    if (credentials.token && SameSecret(*credentials.token, digest)) token_name = &name;
  }
  if (token_name != nullptr) return "token:" + *token_name;
  // Not even as a Unix user, who may have more rights than the token was meant to give.
  if (credentials.token && !tokens_.empty()) throw Error(Code::kDenied, "the token is wrong");

  if (credentials.user) {
    std::string identity = "user:" + credentials.user_name.value();
    if (credentials.user == geteuid() || credentials.user == 0 ||
        RightsOf(identity)->description().grants_size() != 0) {
      return identity;
    }
  }
  if (!tokens_.empty()) throw Error(Code::kDenied, "a token is needed; set OBJWIRE_TOKEN");
  if (credentials.user) throw Error(Code::kDenied, "this socket belongs to another user");
  if (!settings_.insecure || (credentials.tls != nullptr && !settings_.ca_file.empty()))
    throw Error(Code::kDenied, "a certificate is needed; set OBJWIRE_CERTIFICATE");
  return "anonymous";
}

RightsPtr Gate::Admit(const Credentials& credentials) const {
  const std::string identity = Identify(credentials);
  if (std::ranges::find(settings_.revoked, identity) != settings_.revoked.end())
    throw Error(Code::kDenied, identity + " has been revoked");
  return RightsOf(identity);
}

RightsPtr Gate::RightsOf(const std::string& identity) const {
  const io::Lock lock(mutex_);
  if (const auto known = known_.find(identity); known != known_.end()) return known->second;
  wire::Rights rights;
  rights.set_identity(identity);
  if (settings_.policy) {
    rights.set_restricted(true);
    const auto matches = [&identity](const std::string& pattern) {
      return fnmatch(pattern.c_str(), identity.c_str(), 0) == 0;
    };
    for (const Rule& rule : *settings_.policy) {
      if (std::ranges::any_of(rule.who, matches))
        rights.mutable_grants()->Add(rule.grants.begin(), rule.grants.end());
    }
  }
  if (known_.size() == kMostKnownIdentities) known_.clear();
  return known_[identity] = std::make_shared<const Rights>(std::move(rights));
}

}  // namespace objwire::access
