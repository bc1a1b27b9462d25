// A small certificate authority, kept in a folder: ca.pem is public, and ca.key is secret.
#pragma once

#include <string>
#include <vector>

namespace objwire::cli {

// Both throw kMisuse, and neither overwrites a file. They return the path to hand out.
std::string CreateAuthority(const std::string& folder);

// Writes NAME.pem, with a new key and its certificate. Only one that has `hosts` can listen.
std::string IssueCertificate(const std::string& folder, const std::string& name,
                             const std::vector<std::string>& hosts, int days = 825);

}  // namespace objwire::cli
