// Decides who is let in, as whom, and with what rights.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "objwire/client/access/rights.h"
#include "objwire/client/io/address.h"
#include "objwire/client/io/locks.h"
#include "objwire/client/io/tls.h"
#include "objwire/client/options.h"

namespace objwire::access {

// SHA-256. Tokens are kept and compared only in this form, which also hides their length.
using Digest = std::array<unsigned char, 32>;
Digest DigestOf(std::string_view secret);
// Takes the same time wherever the two differ.
bool SameSecret(const Digest& a, const Digest& b);
// 64 bits of the digest.
std::uint64_t NumberFrom(std::string_view text);

// What a peer showed. It is kept, so that a new gate can judge a live connection again.
struct Credentials {
  std::optional<uid_t> user;  // On a Unix socket.
  Result<std::string> user_name = std::string();
  std::shared_ptr<io::TlsStream> tls;
  std::optional<Digest> token;
};

struct Rule {
  std::vector<std::string> who;  // Shell patterns for identities.
  std::vector<wire::Rights::Grant> grants;
};

struct GateSettings {
  static GateSettings From(const NodeOptions& options);

  std::map<std::string, std::string> tokens;  // By name.
  std::string ca_file;
  std::string certificate_file;
  bool insecure = false;
  std::vector<std::string> revoked;         // Identities.
  std::optional<std::vector<Rule>> policy;  // With none, whoever is let in may do everything.
};

// Thread-safe. Its settings never change; a reload makes a new gate.
class Gate {
 public:
  // Throws kMisuse if one of the addresses would lack a credential, or a certificate is unusable.
  Gate(GateSettings settings, const std::vector<io::Address>& addresses);

  // A certificate counts before a token, and a token before a Unix user. Throws kDenied.
  RightsPtr Admit(const Credentials& credentials) const;
  RightsPtr RightsOf(const std::string& identity) const;

  // For a gate that has a tls:// address.
  std::shared_ptr<io::TlsStream> AcceptTls() const { return tls_->Accept(); }

 private:
  std::string Identify(const Credentials& credentials) const;

  GateSettings settings_;
  std::vector<std::pair<std::string, Digest>> tokens_;
  std::unique_ptr<const io::TlsContext> tls_;
  mutable io::Mutex mutex_;
  mutable std::map<std::string, RightsPtr> known_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::access
